#include "cli/ProbeOptions.h"

#include "cli/Console.h"
#include "cli/SignalMessage.h"
#include "formats/TensorFiles.h"
#include "support/Error.h"
#include "support/Files.h"
#include "support/Printable.h"
#include "tensor/Print.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace glassine {

namespace json = llvm::json;

namespace {

using Detail = ProbeOptions::Detail;

class ProbePrinter {
public:
  explicit ProbePrinter(Detail detail) : detail(detail) {}

  void print(const Probe &probe) {
    std::string text;
    Place place{probe.node ? probe.node->position : -1, probe.iterations.vec()};
    std::string iteration = probe.iterations.empty()
                                ? ""
                                : format(", iteration {0}", llvm::iterator_range(probe.iterations));
    if (probe.node && place != lastPlace)
      text =
          format("node '{0}' ({1}){2}{3}\n", printable(probe.node->name), printable(probe.node->op),
                 iteration, started.insert(place).second ? "" : ", continued");
    lastPlace = place;
    text += !probe.node ? "tensor " : probe.isInput ? "  input " : "  output ";
    text += printable(probe.name) + (probe.node ? "" : iteration) + ": ";
    if (!probe.tensor)
      return glassine::print(format("{0}unavailable: {1}\n", text, printable(probe.failure)));

    text += probe.tensor.describeType() + (probe.isRecomputed ? " (recomputed)\n" : "\n");
    if (detail != Detail::Signature) {
      std::string body = detail == Detail::Values || isReference(probe.tensor.dtype())
                             ? formatValues(probe.tensor)
                             : formatStatistics(statistics(probe));
      for (StringRef line : llvm::split(body, '\n'))
        text += format("{0}{1}\n", line.empty() ? "" : "    ", line);
    }
    glassine::print(text);
  }

  json::Value toJson(const Probe &probe) {
    const Tensor &tensor = probe.tensor;
    json::Object entry{{"node", probe.node ? jsonText(probe.node->name) : nullptr},
                       {"op", probe.node ? jsonText(probe.node->op) : nullptr},
                       {"role", !probe.node     ? "tensor"
                                : probe.isInput ? "input"
                                                : "output"},
                       {"tensor", jsonText(probe.name)},
                       {"dtype", tensor ? json::Value(nameOf(tensor.dtype())) : nullptr},
                       {"shape", tensor ? json::Value(json::Array(tensor.shape())) : nullptr},
                       {"recomputed", probe.isRecomputed}};
    if (!probe.iterations.empty())
      entry["iteration"] = json::Array(probe.iterations);
    if (!tensor) {
      entry["error"] = jsonText(probe.failure);
    } else if (detail == Detail::Statistics) {
      entry["stats"] = glassine::toJson(statistics(probe));
    } else if (detail == Detail::Values) {
      json::Array values;
      for (int64_t index = 0; index < tensor.size(); ++index)
        values.push_back(jsonElement(tensor, index));
      entry["values"] = std::move(values);
    }
    return entry;
  }

private:
  /// Most tensors are shown at least twice: as an output, and as an input.
  const Statistics &statistics(const Probe &probe) {
    auto [entry, isNew] = measured.try_emplace(probe.key());
    if (isNew)
      entry->second = statisticsOf(probe.tensor);
    return entry->second;
  }

  Detail detail;
  llvm::StringMap<Statistics> measured;
  /// A node's position, and the iterations of its loops.
  using Place = std::pair<int64_t, std::vector<int64_t>>;
  std::set<Place> started;
  Place lastPlace{-1, {}};
};

} // namespace

void declareNanCheck(Parser &parser, std::function<void(Check check)> handle) {
  parser.optionalValue("--check-nan", "harmful",
                       "Find the first node that makes a NaN or an infinity; =all counts masks too",
                       [handle = std::move(handle)](StringRef word) {
                         if (word != "harmful" && word != "all")
                           fail<Error>("--check-nan takes =all or no value, not '{0}'", word);
                         handle(word == "all" ? Check::EveryNaN : Check::NaN);
                       });
}

void ProbeOptions::declare(Parser &parser) {
  parser.group("Probes");
  parser.option("--probe", "SELECTOR",
                "Show the tensors of the nodes that match op:, node:, tensor: or module:PATTERN",
                [this](StringRef selector) { selectors.push_back(selector.str()); });
  parser.option("--probe-show", "signature|stats|values", "How to show them (default: stats)",
                [this](StringRef word) {
                  constexpr StringRef words[] = {"signature", "stats", "values"};
                  if (!llvm::is_contained(words, word))
                    fail<Error>("'{0}' is not signature, stats or values", word);
                  detail = static_cast<Detail>(llvm::find(words, word) - words);
                });
  parser.output("--probe-save", "FILE.npz", "Write them whole", savePath);
  declareNanCheck(parser, [this](Check check) { nanCheck = check; });
  parser.flag("--check-fp16", "List where the run would overflow float16",
              [this] { rangeCheck = Check::Float16; });
}

bool ProbeOptions::hasProbes() const {
  if (selectors.empty() && (detail || !savePath.empty()))
    fail<Error>("{0} needs --probe\n  hint: --probe '*' selects everything",
                detail ? "--probe-show" : "--probe-save");
  return !selectors.empty();
}

std::vector<Tensor> ProbeOptions::run(const Observer &observer, ArrayRef<NamedTensor> inputs,
                                      json::Array *json) const {
  ProbePrinter printer(detail.value_or(Detail::Statistics));
  TensorSink save;
  llvm::StringSet<> saved;
  auto receive = [&](const Probe &probe) {
    if (json)
      json->push_back(printer.toJson(probe));
    else
      printer.print(probe);
    if (save && probe.tensor && saved.insert(probe.key()).second)
      save({probe.key(), probe.tensor});
  };
  SignalMessage signalMessage;
  auto running = [&](const std::string &kernel) {
    signalMessage.set(kernel.empty() ? ""
                                     : format("error: a signal came in {0}\n", printable(kernel)));
  };
  if (savePath.empty())
    return probeRun(observer, inputs, selectors, {receive, running});

  std::vector<Tensor> outputs;
  std::exception_ptr failure;
  streamNpz(savePath, [&](TensorSink sink) {
    save = sink;
    try {
      outputs = probeRun(observer, inputs, selectors, {receive, running});
    } catch (const RunError &) {
      failure = std::current_exception();
    }
  });
  if (failure)
    std::rethrow_exception(failure);
  return outputs;
}

std::optional<CheckResult> ProbeOptions::check(const Observer &observer,
                                               ArrayRef<NamedTensor> inputs,
                                               json::Object *json) const {
  std::optional<CheckResult> found;
  for (std::optional<Check> check : {nanCheck, rangeCheck}) {
    if (!check)
      continue;
    CheckResult result = checkRun(observer, inputs, *check);
    for (const std::string &note : formatNotes(result))
      report(Severity::Note, note);
    if (!json) {
      print(formatFindings(result));
    } else {
      // With both checks the lists join, and "first" is the first of all.
      for (auto &[key, value] : toJson(result)) {
        if (json::Array *earlier = json->getArray(key))
          earlier->insert(earlier->end(), value.getAsArray()->begin(), value.getAsArray()->end());
        else if (key != "first" || !found)
          (*json)[key] = std::move(value);
      }
    }
    if (!found && !result.findings.empty())
      found = std::move(result);
  }
  return found;
}

} // namespace glassine
