// The result of `diff` as text and JSON.

#include "formats/JsonOutput.h"
#include "support/Printable.h"
#include "support/Table.h"
#include "tools/diff/Changes.h"
#include "tools/diff/Comparison.h"
#include "tools/diff/reduce/Reproducer.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace glassine {

namespace json = llvm::json;

/// How much of each list the text shows. JSON has it all.
constexpr size_t maxRanked = 15, maxJumps = 8, maxChanges = 10, maxListed = 40;

static StringRef nameOf(Verdict verdict) {
  constexpr StringRef names[] = {"ok", "tie", "fault", "shape"};
  return names[static_cast<size_t>(verdict)];
}

static StringRef nameOf(TensorPair::Basis basis) {
  constexpr StringRef names[] = {"name", "map", "value", "module", "structure"};
  return names[static_cast<size_t>(basis)];
}

StringRef nameOf(NodeChange::Kind kind) {
  constexpr StringRef names[] = {"same", "added", "removed", "changed"};
  return names[static_cast<size_t>(kind)];
}

/// The rows with findings first, and then in order of the error that each adds. If the effects of
/// the errors on the outputs are known, those decide.
static std::vector<const DiffRow *> ranked(const DiffResult &result) {
  std::vector<const DiffRow *> rows;
  for (const DiffRow &row : result.rows)
    if (row.verdict != Verdict::Ok || (row.own && row.own->maxError > 0))
      rows.push_back(&row);
  auto rank = [](const DiffRow *row) {
    return std::tuple(row->outputSqnr.value_or(INFINITY), row->verdict < Verdict::Fault,
                      levelOf(row->own));
  };
  llvm::stable_sort(rows, [&](auto *a, auto *b) { return rank(a) < rank(b); });
  return rows;
}

//===--- Text -------------------------------------------------------------------------------===//

/// The texts, one to a line. A long list keeps its end, which is nearest to the finding.
static std::string listed(ArrayRef<std::string> lines) {
  std::string text;
  if (lines.size() > maxListed)
    text += format("    ({0} more; --json lists them)\n", lines.size() - maxListed);
  for (const std::string &line : lines.take_back(maxListed))
    text += format("    {0}\n", printable(line));
  return text;
}

static std::string describePairs(const DiffResult &result) {
  Table table({"reference", "tensor", "paired by"});
  size_t byName = 0;
  for (const TensorPair &pair : result.pairs) {
    if (pair.basis == TensorPair::Basis::Name)
      ++byName;
    else
      table.add({pair.reference, pair.tensor, nameOf(pair.basis).str()});
  }
  std::string text = byName == result.pairs.size() ? "" : table.str();
  if (byName > 0)
    text += format("{0} paired by name\n", counted(byName, "tensor"));
  if (!result.unpaired.empty())
    text +=
        format("{0} of the reference not paired: {1}\n", counted(result.unpaired.size(), "tensor"),
               printable(abbreviated(result.unpaired)));
  return text.empty() ? text : "\n" + text;
}

static std::string describeBlame(const DiffResult &result) {
  if (!result.first->isRepeatable)
    return "this is Glassine's fault, but it does not show again in a second run\n";
  if (!result.rewrite)
    return "this is Glassine's fault: the kernel is wrong even with no rewrite\n";
  const RewriteApplication &application = result.rewrite->application;
  std::string text = format("this is Glassine's fault, in the rewrite '{0}': {1}\n",
                            application.rewrite, printable(application.text));
  if (!application.nodes.empty())
    text += "  it was applied to\n" + listed(application.nodes);
  return text + format("  avoid it with --disable-rewrite {0}\n",
                       llvm::join(result.rewrite->toDisable, " --disable-rewrite "));
}

static std::string describeFinding(const DiffFinding &first) {
  const Mismatch &worst = first.worst;
  bool isShape = first.verdict == Verdict::Shape;
  std::string text = format("first {0}: {1}, in '{2}'", isShape ? "wrong shape" : "fault",
                            printable(first.label), printable(first.tensor));
  if (!first.iterations.empty())
    text += format(", in iteration {0}", llvm::iterator_range(first.iterations));
  if (!first.sample.empty())
    text += format("\n  in sample '{0}', {1}", printable(first.sample),
                   first.faultySamples.size() == 1
                       ? "the only one that shows it"
                       : format("the worst of {0} that show it", first.faultySamples.size()));
  std::string values = format("expected {0}, actual {1}", printable(listElements(worst.expected)),
                              printable(listElements(worst.actual)));
  if (isShape)
    text += format("\n  {0}\n", values);
  else if (worst.count == 0)
    text += format("\n  worst element [{0}]: {1}\n"
                   "  each element is within its tolerance, but they are all off in step\n",
                   llvm::iterator_range(worst.index), values);
  else
    text += format("\n  worst element [{0}]: {1}\n"
                   "  {2} of {3} beyond tolerance, which is {4:e1} there\n",
                   llvm::iterator_range(worst.index), values, worst.count,
                   counted(worst.total, "element"), worst.tolerance);

  if (!first.module.empty())
    text += format("  the cause is in module '{0}'\n", printable(first.module));
  if (worst.epsilon)
    text += format("  node '{0}' has an epsilon of {1:e0}, but the reference behaves as with {2}\n",
                   printable(worst.epsilon->node), worst.epsilon->actual,
                   worst.epsilon->expected == 0 ? "a far smaller one"
                                                : format("{0:e0}", worst.epsilon->expected));
  if (!first.missingModules.empty())
    text += "  the reference ran these modules just before, and the model has no node of them:\n" +
            listed(first.missingModules);
  if (!first.lastGood.empty())
    text += format("  last good tensor: '{0}'\n", printable(first.lastGood));
  std::vector<std::string> nodes, constants;
  for (const auto &[name, op, origin] : first.between)
    nodes.push_back(format("{0} ({1}){2}{3}", name, op, origin.empty() ? "" : "  ", origin));
  for (const auto &[name, tensor] : first.constants)
    constants.push_back(format("{0} = {1}", name, listElements(tensor)));
  if (nodes.size() > 1)
    text += "  nodes between them, any of which may be the cause:\n" + listed(nodes);
  if (!constants.empty())
    text += "  small constants that are read there:\n" + listed(constants);
  if (!first.trace.empty())
    text += format("  to see how that element is computed:\n    {0}\n", printable(first.trace));
  return text;
}

static std::string inDecibels(double sqnr) {
  return std::isfinite(sqnr) ? format("{0:f1}", sqnr) : sqnr > 0 ? "inf" : "-inf";
}

static std::string describeOutputs(const DiffResult &result) {
  Table table({"output", "max error", "cosine", "SQNR dB", "note"});
  // If there are many outputs, the text shows those that are far off and then the worst others.
  std::vector<DiffOutput> outputs = result.outputs;
  if (outputs.size() > maxListed)
    std::ranges::stable_sort(outputs, {}, [](const DiffOutput &output) {
      return std::pair(!output.isFar, output.total ? -output.total->maxError : INFINITY);
    });
  for (const auto &[name, total, isFar] : ArrayRef(outputs).take_front(maxListed)) {
    if (total)
      table.add({name, format("{0:e2}", total->maxError), format("{0:f6}", total->cosine()),
                 inDecibels(total->sqnr()), isFar ? "far off" : ""});
    else
      table.add({name, "", "", "", isFar ? "has another shape" : "not compared"});
  }
  return format("\noutputs, with all the error that they inherit{0}:\n{1}",
                outputs.size() > maxListed ? format(", {0} of {1}", maxListed, outputs.size()) : "",
                table.str());
}

static std::string describeJumps(ArrayRef<ErrorJump> jumps) {
  if (jumps.empty())
    return "";
  Table table({"node", "op", "SQNR dB before", "after"});
  for (const ErrorJump &jump : jumps.take_front(maxJumps))
    table.add({jump.node, jump.op, inDecibels(jump.before), inDecibels(jump.after)});
  return format("\nnodes at which the inherited error jumps{0}:\n{1}",
                jumps.size() > maxJumps ? format(", {0} of {1}", maxJumps, jumps.size()) : "",
                table.str());
}

static std::string describeRanking(const DiffResult &result) {
  std::vector<const DiffRow *> rows = ranked(result);
  if (rows.empty())
    return "";
  auto decibels = [](const std::optional<Distance> &distance) {
    return distance ? inDecibels(distance->sqnr()) : "";
  };
  bool hasEffects = rows.front()->outputSqnr.has_value();
  size_t count = rows.size();
  rows.resize(std::min(count, maxRanked));
  auto originOf = [](const DiffRow *row) {
    return describeOrigin(row->node, row->module, row->source);
  };
  bool hasSamples = !result.worstSample.empty();
  bool hasOrigins = llvm::any_of(rows, [&](auto *row) { return !originOf(row).empty(); });
  auto cells = [&](std::vector<std::string> all, auto effect, auto sample, auto origin) {
    if (hasEffects)
      all.emplace_back(effect);
    if (hasSamples)
      all.emplace_back(sample);
    if (hasOrigins)
      all.emplace_back(origin);
    return all;
  };
  Table table(cells({"node", "op", "verdict", "max error", "cosine", "SQNR dB", "with inherited"},
                    "at outputs", "worst sample", "from"));
  for (const DiffRow *row : rows)
    table.add(cells({row->node, row->op, nameOf(row->verdict).str(),
                     row->own ? format("{0:e2}", row->own->maxError) : "",
                     row->own ? format("{0:f6}", row->own->cosine()) : "", decibels(row->own),
                     decibels(row->total)},
                    row->outputSqnr ? inDecibels(*row->outputSqnr) : "", row->worstSample,
                    originOf(row)));
  return format("\nnodes by {0}{1}:\n{2}",
                hasEffects ? "their own error's effect on the outputs" : "their own error",
                count > maxRanked ? format(", {0} of {1}", maxRanked, count) : "", table.str());
}

std::string summarizeChanges(const ModelChanges &changes) {
  using enum NodeChange::Kind;
  std::vector<std::string> counts;
  for (NodeChange::Kind kind : {Added, Removed, Changed})
    if (size_t count = llvm::count_if(changes.nodes, [&](auto &one) { return one.kind == kind; }))
      counts.push_back(format("{0} {1}", counted(count, "node"), nameOf(kind)));
  return counts.empty() ? "the same nodes and weights" : llvm::join(counts, ", ");
}

static std::string describeChanges(const DiffResult &result) {
  if (!result.changes)
    return "";
  // A changed node is likelier to be the mistake than the many that a quantiser adds.
  auto nodes = llvm::to_vector<0>(result.changes->differing());
  std::ranges::stable_sort(nodes, std::greater(), &NodeChange::kind);
  Table table({"node", "op", "change"});
  for (const NodeChange &change : ArrayRef(nodes).take_front(maxChanges))
    table.add(
        {change.node.empty() ? change.other : change.node, change.op,
         change.details.empty() ? nameOf(change.kind).str() : llvm::join(change.details, "; ")});
  return format("\nbeside {0}, the model has {1}{2}\n{3}", printable(result.against),
                summarizeChanges(*result.changes),
                nodes.size() > maxChanges ? "; --json lists them all:"
                : nodes.empty()           ? ""
                                          : ":",
                nodes.empty() ? "" : table.str());
}

std::string headlineOf(const DiffResult &result) {
  std::vector<std::string> far;
  for (const DiffOutput &output : result.outputs)
    if (output.isFar)
      far.push_back("'" + output.name + "'");
  if (result.first || far.empty())
    return (result.first ? "differs from " : "matches ") + result.against;
  return format("far from {0} in {1} {2}, though no node is at fault", result.against,
                far.size() == 1 ? "output" : "outputs", abbreviated(far));
}

std::string toText(const DiffResult &result, bool withPairs) {
  auto count = [&](auto test) { return static_cast<size_t>(llvm::count_if(result.rows, test)); };
  size_t judged = count(std::mem_fn(&DiffRow::isJudged));
  size_t ties = count([](const DiffRow &row) { return row.verdict == Verdict::Tie; });
  size_t faults = count([](const DiffRow &row) { return row.verdict >= Verdict::Fault; });
  std::string text =
      format("{0}: {1} compared", printable(headlineOf(result)), counted(judged, "tensor"));
  if (!result.worstSample.empty())
    text += format(" in {0}", counted(result.samples, "sample"));
  if (faults > 0)
    text += format(", {0} wrong", faults);
  if (ties > 0)
    text += format(", {0} with near-ties", ties);
  if (!result.pairs.empty() && judged < result.rows.size())
    text += format(", {0} not judged, being past a random draw or a tie in a shape",
                   result.rows.size() - judged);
  if (size_t missing =
          llvm::count_if(result.outputs, [](auto &one) { return !one.total && !one.isFar; });
      missing > 0 && !result.pairs.empty())
    text += format(", but not {0}",
                   missing == result.outputs.size() ? "any output" : counted(missing, "output"));
  text += "\n";
  if (!withPairs && !result.unpaired.empty())
    text += format("{0} of the reference found no partner; --pairs lists the pairing\n",
                   counted(result.unpaired.size(), "tensor"));
  if (!result.first && !result.worstSample.empty())
    text += format("the outputs are furthest off in sample '{0}'\n", printable(result.worstSample));
  if (result.first)
    text += "\n" + describeFinding(*result.first);
  if (result.first && result.first->isOurs)
    text += "\n" + describeBlame(result);
  if (result.first && result.first->isUnsteadyOp)
    text += "\nThe custom op gave another result when it was called again on the same inputs.\n"
            "  hint: if it is meant to, set its is_random\n";
  text += describeOutputs(result) + describeJumps(result.jumps) + describeRanking(result) +
          describeChanges(result);
  if (withPairs)
    text += describePairs(result);
  if (!result.reproFolder.empty())
    text += format("\n{0}\n", printable(describeReproducer(result.reproFolder, result.reproNodes)));
  return text;
}

//===--- JSON -------------------------------------------------------------------------------===//

static json::Value valuesOf(const Tensor &tensor) {
  if (tensor.rank() == 0)
    return jsonElement(tensor, 0);
  return jsonArray(llvm::seq(tensor.size()), [&](int64_t i) { return jsonElement(tensor, i); });
}

static json::Value toJson(const std::optional<Distance> &distance) {
  if (!distance)
    return nullptr;
  return json::Object{{"max_error", jsonNumber(distance->maxError)},
                      {"cosine", jsonNumber(distance->cosine())},
                      {"sqnr_db", jsonNumber(distance->sqnr())}};
}

static json::Value toJson(const DiffRow &row) {
  return json::Object{{"node", jsonText(row.node)},
                      {"op", jsonText(row.op)},
                      {"tensor", jsonText(row.tensor)},
                      {"module", textOrNull(row.module)},
                      {"source", textOrNull(row.source)},
                      {"worst_sample", textOrNull(row.worstSample)},
                      {"verdict", nameOf(row.verdict)},
                      {"own", toJson(row.own)},
                      {"total", toJson(row.total)},
                      {"output_sqnr_db", row.outputSqnr ? jsonNumber(*row.outputSqnr) : nullptr}};
}

static json::Value toJson(const std::optional<Mismatch::Epsilon> &epsilon) {
  if (!epsilon)
    return nullptr;
  return json::Object{{"node", jsonText(epsilon->node)},
                      {"expected", jsonNumber(epsilon->expected)},
                      {"actual", jsonNumber(epsilon->actual)}};
}

static json::Value toJson(const DiffFinding &first) {
  bool isShape = first.verdict == Verdict::Shape;
  json::Object constants;
  for (const auto &[name, tensor] : first.constants)
    constants[jsonText(name).getAsString()->str()] = valuesOf(tensor);
  return json::Object{
      {"node", jsonText(first.node)},
      {"op", jsonText(first.op)},
      {"tensor", jsonText(first.tensor)},
      {"source", textOrNull(first.source)},
      {"sample", textOrNull(first.sample)},
      {"faulty_samples", jsonArray(first.faultySamples, jsonText)},
      {"kind", isShape ? "shape" : "value"},
      {"index", isShape ? json::Value(nullptr) : json::Array(first.worst.index)},
      {"expected", valuesOf(first.worst.expected)},
      {"actual", valuesOf(first.worst.actual)},
      {"count", first.worst.count},
      {"iterations", json::Array(first.iterations)},
      {"glassine_at_fault", first.isOurs},
      {"last_good", textOrNull(first.lastGood)},
      {"between", jsonArray(first.between, [](auto &one) { return jsonText(one.node); })},
      {"constants", std::move(constants)},
      {"module", textOrNull(first.module)},
      {"missing_modules", jsonArray(first.missingModules, jsonText)},
      {"epsilon", toJson(first.worst.epsilon)},
      {"trace", textOrNull(first.trace)}};
}

static json::Value toJson(const NodeChange &change) {
  auto weightToJson = [](const WeightChange &weight) {
    return json::Object{{"name", jsonText(weight.name)},
                        {"other", jsonText(weight.other)},
                        {"error", toJson(weight.distance)}};
  };
  return json::Object{{"kind", nameOf(change.kind)},
                      {"node", textOrNull(change.node)},
                      {"other", textOrNull(change.other)},
                      {"op", jsonText(change.op)},
                      {"details", jsonArray(change.details, jsonText)},
                      {"weights", jsonArray(change.weights, weightToJson)}};
}

json::Value toJson(const DiffResult &result) {
  GuiltyRewrite rewrite = result.rewrite.value_or(GuiltyRewrite());
  auto pairToJson = [](const TensorPair &pair) {
    return json::Object{{"reference", jsonText(pair.reference)},
                        {"tensor", jsonText(pair.tensor)},
                        {"by", nameOf(pair.basis)}};
  };
  auto outputToJson = [](const DiffOutput &output) {
    return json::Object{
        {"name", jsonText(output.name)}, {"total", toJson(output.total)}, {"far", output.isFar}};
  };
  auto jumpToJson = [](const ErrorJump &jump) {
    return json::Object{{"node", jsonText(jump.node)},
                        {"op", jsonText(jump.op)},
                        {"tensor", jsonText(jump.tensor)},
                        {"before_db", jsonNumber(jump.before)},
                        {"after_db", jsonNumber(jump.after)}};
  };
  return json::Object{
      {"match", !result.first},
      {"outputs", jsonArray(result.outputs, outputToJson)},
      {"jumps", jsonArray(result.jumps, jumpToJson)},
      {"first", result.first ? toJson(*result.first) : nullptr},
      {"rewrite", textOrNull(rewrite.application.rewrite)},
      {"rewrite_nodes", jsonArray(rewrite.application.nodes, jsonText)},
      {"disable_rewrites", jsonArray(rewrite.toDisable, jsonText)},
      {"against", jsonText(result.against)},
      {"samples", result.samples},
      {"worst_sample", textOrNull(result.worstSample)},
      {"changes", result.changes
                      ? json::Value(jsonArray(result.changes->differing(),
                                              [](const NodeChange &one) { return toJson(one); }))
                      : nullptr},
      {"nodes", jsonArray(result.rows, [](const DiffRow &row) { return toJson(row); })},
      {"ranking", jsonArray(ranked(result), [](const DiffRow *row) { return toJson(*row); })},
      {"pairs", jsonArray(result.pairs, pairToJson)},
      {"unpaired", jsonArray(result.unpaired, jsonText)},
      {"repro", textOrNull(result.reproFolder)}};
}

} // namespace glassine
