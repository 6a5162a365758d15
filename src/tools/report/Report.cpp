#include "tools/report/Report.h"

#include "formats/JsonOutput.h"
#include "support/FileLedger.h"
#include "support/Printable.h"
#include "support/Table.h"
#include "tools/observe/SourceGraph.h"
#include "tools/report/Facts.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace json = llvm::json;

/// Finds the variant that serves the inputs, and whether its run fails.
static void tryRun(const Session &session, ArrayRef<NamedTensor> inputs, Facts &facts) {
  bool hasBegun = false;
  auto begin = [&](const Attempt &attempt) {
    hasBegun = true;
    facts.options = attempt.options;
    facts.options.watch = {};
    facts.failedStep.reset();
  };
  auto step = [&](glassine_phase phase, const glassine_step &described) {
    // The interpreter's steps are not the kernels.
    bool isInKernel = phase == GLASSINE_BEFORE && facts.options.backend == Backend::Native;
    facts.failedStep = isInKernel ? std::optional(described.index) : std::nullopt;
  };
  try {
    session.run(inputs, {}, {begin, step});
  } catch (const RunError &error) {
    if (!hasBegun)
      throw;
    facts.error = error.what();
  }
}

static Facts gather(const Session &session, ArrayRef<NamedTensor> inputs,
                    const ReportRequest &request, const Reporter &reporter, Parts &parts) {
  const ModelSource &source = session.source();
  Facts facts{.metadata = session.metadata()};
  tryRun(session, inputs, facts);
  // The profile comes first, since the other measurements would raise the peak of memory.
  if (facts.error.empty() && facts.options.backend == Backend::Native)
    facts.profile = profile(session, inputs, request.timing);
  if (facts.error.empty() && request.comparison)
    facts.diff = diff(session, inputs, *request.comparison, reporter);

  std::map<std::string, Extents> shapes;
  for (const auto &[name, tensor] : inputs)
    if (!isList(tensor.dtype()))
      shapes[name] = Extents(tensor.shape());
  facts.summary = summarize(source, facts.options, /*withIR=*/false, Reporter(), shapes);
  facts.history = recordHistory(source, facts.options, parts);
  facts.graph = std::make_unique<SourceGraph>(source, facts.options);
  facts.ranges = measureRanges(session, inputs, *facts.graph);
  return facts;
}

/// Fails early, so that a mistyped path does not waste the whole analysis.
static void checkFolderOf(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  if (!folder.empty())
    if (std::error_code code = llvm::sys::fs::access(folder, llvm::sys::fs::AccessMode::Exist))
      fail<Error>("cannot write '{0}': {1}", path, code.message());
}

Report writeReport(const Session &session, ArrayRef<NamedTensor> inputs,
                   const ReportRequest &request, const Reporter &reporter) {
  FileLedger::checkWritable(request.path);
  checkFolderOf(request.path);
  Parts parts;
  Facts facts = gather(session, inputs, request, reporter, parts);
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
