#include "tools/report/Report.h"

#include "formats/JsonOutput.h"
#include "support/FileLedger.h"
#include "support/Printable.h"
#include "support/Progress.h"
#include "support/Table.h"
#include "tools/observe/SourceGraph.h"
#include "tools/report/Facts.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace json = llvm::json;

namespace {
struct Trial {
  Sample sample;
  size_t variant = 0;
  Options options;
  std::string error;
  std::optional<size_t> failedStep;
  /// The time of the run, without compiling.
  double ms = 0;
};
} // namespace

/// Finds the variant that serves the sample, and whether its run fails.
static Trial tryRun(const Session &session, const Sample &sample) {
  Trial trial{sample};
  bool hasBegun = false;
  Timings::Clock::time_point start;
  auto begin = [&](const Attempt &attempt) {
    start = Timings::Clock::now();
    hasBegun = true;
    trial.variant = attempt.variant;
    trial.options = attempt.options;
    trial.options.watch = {};
    trial.failedStep.reset();
  };
  auto step = [&](glassine_phase phase, const glassine_step &described) {
    // The interpreter's steps are not the kernels.
    bool isInKernel = phase == GLASSINE_BEFORE && trial.options.backend == Backend::Native;
    trial.failedStep = isInKernel ? std::optional(described.index) : std::nullopt;
  };
  try {
    blamingSample(sample, [&] { session.run(sample.inputs, {}, {begin, step}); });
  } catch (const RunError &error) {
    if (!hasBegun)
      throw;
    trial.error = error.what();
  }
  trial.ms = Timings::millisecondsSince(start);
  return trial;
}

/// By default a slow model is run less often than `profile` would, so as not to hold up the page.
static ProfileRequest timingFor(const ReportRequest &request, double msPerRun) {
  constexpr double budgetMs = 400;
  constexpr int64_t leastRuns = 3;
  ProfileRequest timing;
  auto affordable = static_cast<int64_t>(budgetMs / std::max(msPerRun, 1.0));
  timing.warmup =
      request.warmup.value_or(std::clamp<int64_t>(affordable - timing.runs, 0, timing.warmup));
  timing.runs = request.runs.value_or(std::clamp(affordable, leastRuns, timing.runs));
  return timing;
}

static Facts gather(const Session &session, const Samples &samples, const ReportRequest &request,
                    const Reporter &reporter, Parts &parts) {
  const ModelSource &source = session.source();
  std::optional<Trial> shown;
  samples([&](const Sample &sample) {
    Trial trial = tryRun(session, sample);
    if (!shown || (shown->error.empty() && !trial.error.empty()))
      shown = std::move(trial);
  });
  if (!shown)
    throw InputError("there are no samples");
  Facts facts{shown->sample, shown->options, session.metadata(), shown->error, shown->failedStep};
  ArrayRef<NamedTensor> inputs = facts.sample.inputs;
  // The profile comes first, since the other measurements would raise the peak of memory.
  if (facts.error.empty() && facts.options.backend == Backend::Native)
    facts.profile = profile(session, inputs, timingFor(request, shown->ms));
  if (facts.error.empty() && request.comparison)
    facts.diff = diff(session, samples, *request.comparison, reporter);

  std::map<std::string, Extents> shapes;
  for (const auto &[name, tensor] : inputs)
    if (!isList(tensor.dtype()))
      shapes[name] = Extents(tensor.shape());
  auto compileAgain = [&] {
    Model model = source.load();
    facts.summary = summarize(model, facts.options, /*withIR=*/false, Reporter(), shapes);
    facts.history = recordHistory(model, facts.options, parts);
  };
  // That and recomputing the tensors each keep one core busy. But a custom op's shape rule is
  // promised its caller's thread.
  std::optional<BackgroundWork> compiling;
  if (facts.options.customOps.empty())
    compiling.emplace(compileAgain);
  else
    compileAgain();
  source.whileUnchanged([&] {
    Observer observer(session, Weights::InPlace);
    facts.graph = observer.graphFor(shown->variant, facts.options);
    facts.ranges = measureRanges(observer, samples);
  });
  if (compiling)
    compiling->wait();
  return facts;
}

/// Fails early, so that a mistyped path does not waste the whole analysis.
static void checkFolderOf(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  if (!folder.empty())
    if (std::error_code code = llvm::sys::fs::access(folder, llvm::sys::fs::AccessMode::Exist))
      fail<Error>("cannot write '{0}': {1}", path, code.message());
}

Report writeReport(const Session &session, const Samples &samples, const ReportRequest &request,
                   const Reporter &reporter) {
  FileLedger::checkWritable(request.path);
  checkFolderOf(request.path);
  Parts parts;
  Reference reference = request.comparison ? request.comparison->against : Reference();
  Facts facts =
      gather(session, reference.divide(samples, session.signature()), request, reporter, parts);
  std::vector<Highlight> highlights = findHighlights(facts);
  parts.add(pageData(facts, request, highlights));
  std::string page = parts.page();
  writeFile(request.path, page);
  return {request.path, std::ssize(page), std::move(highlights), facts.error};
}

static StringRef nameOf(Highlight::Level level) {
  constexpr StringRef names[] = {"error", "warning", "note"};
  return names[static_cast<size_t>(level)];
}

std::string toText(const Report &report) {
  std::string text = format("wrote '{0}' ({1})\n", report.path, formatBytes(report.bytes));
  for (const Highlight &highlight : report.highlights)
    text += format("- {0}\n", highlight.text);
  return printableLines(text);
}

json::Value toJson(const Highlight &highlight) {
  return json::Object{{"level", nameOf(highlight.level)},
                      {"view", highlight.view},
                      {"text", jsonText(highlight.text)},
                      {"node", textOrNull(highlight.node)}};
}

json::Value toJson(const Report &report) {
  auto describe = [](const Highlight &highlight) { return toJson(highlight); };
  return json::Object{{"path", jsonText(report.path)},
                      {"bytes", report.bytes},
                      {"highlights", jsonArray(report.highlights, describe)},
                      {"error", textOrNull(report.error)}};
}

} // namespace glassine
