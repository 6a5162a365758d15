#include "tools/exec/ExecSummary.h"

#include "formats/JsonOutput.h"
#include "support/Error.h"
#include "support/Printable.h"
#include "support/Table.h"

#include <cmath>

namespace glassine {

namespace json = llvm::json;

constexpr size_t shownKernels = 5;

static std::string describeComparison(const ModelSummary &model) {
  const ModelSummary::Comparison &both = model.comparison;
  if (both.runs == 0)
    return "  Compared    nothing: that needs a Python program whose runs ONNX Runtime accepts\n";
  std::string text =
      format("  Compared    {0:F1} ms in Glassine and {1:F1} ms in ONNX Runtime, for {2}: {3:F2}x\n"
             "              {4:F0} ms and {5:F0} ms to start\n  Difference  ",
             both.ms, both.peerMs, counted(both.runs, "run"), both.peerMs / both.ms, model.startMs,
             both.peerStartMs);
  if (both.difference == 0)
    return text + "none\n";
  if (std::isinf(both.difference))
    return text + format("in the shape of '{0}', or in its strings, NaNs or infinities\n",
                         printable(both.output));
  return text + format("at most {0:e1} in '{1}', whose values reach {2:e1}\n", both.difference,
                       printable(both.output), both.magnitude);
}

static std::string describeProfile(const ModelSummary &model) {
  std::string text = format("  Start       {0:F0} ms to load and compile\n", model.startMs);
  if (model.runs == 0)
    return text;
  text += format("  Time        {0:F1} ms, or {1:F3} ms for each run\n", model.ms,
                 model.ms / static_cast<double>(model.runs));
  Table table({"Slowest kernels", "ms", "Share", "Nodes"});
  for (const ModelSummary::Kernel &kernel : ArrayRef(model.kernels).take_front(shownKernels))
    table.add({kernel.name, format("{0:F3}", kernel.ms),
               format("{0:F1}%", 100 * kernel.ms / model.ms), kernel.nodes});
  std::string lines = model.kernels.empty() ? "" : table.str();
  for (StringRef rest = lines; !rest.empty(); rest = rest.split('\n').second)
    text += format("  {0}\n", rest.split('\n').first);
  return text;
}

std::string toText(const ExecSummary &summary) {
  if (summary.models.empty())
    return "note: no model ran in Glassine\n"
           "  hint: ONNX Runtime cannot be replaced where it is linked statically, or in a Python "
           "that is started with -I, -E or -S\n";
  std::string text;
  for (const ModelSummary &model : summary.models) {
    text += format("\n{0}: {1}", model.name, counted(model.runs, "run"));
    if (model.failedRuns > 0)
      text += format(", and {0} that failed", model.failedRuns);
    text +=
        format("\n  Model       {0}\n", model.path.empty() ? "in memory" : printable(model.path));
    if (!model.recording.empty())
      text += format("  Recorded    {0} in {1}\n", counted(model.recordedRuns, "run"),
                     printable(model.recording));
    if (summary.options.checkNaN)
      text += format("  NaN check   {0}\n",
                     model.runsWithNaN == 0 ? "nothing found"
                                            : "findings in " + counted(model.runsWithNaN, "run"));
    if (summary.options.compare && model.runs > 0)
      text += describeComparison(model);
    if (summary.options.profile)
      text += describeProfile(model);
  }
  return text;
}

static json::Value toJson(const ModelSummary::Comparison &both) {
  if (both.runs == 0)
    return nullptr;
  return json::Object{{"runs", both.runs},
                      {"ms", both.ms},
                      {"onnxruntime_ms", both.peerMs},
                      {"onnxruntime_start_ms", both.peerStartMs},
                      {"output", textOrNull(both.output)},
                      {"difference", jsonNumber(both.difference)},
                      {"magnitude", both.magnitude}};
}

json::Value toJson(const ExecSummary &summary) {
  auto describeKernel = [](const ModelSummary::Kernel &kernel) {
    return json::Object{
        {"name", jsonText(kernel.name)}, {"nodes", jsonText(kernel.nodes)}, {"ms", kernel.ms}};
  };
  auto describe = [&](const ModelSummary &model) {
    return json::Object{{"name", model.name},
                        {"path", textOrNull(model.path)},
                        {"recording", textOrNull(model.recording)},
                        {"runs", model.runs},
                        {"failed_runs", model.failedRuns},
                        {"runs_with_nan", model.runsWithNaN},
                        {"recorded_runs", model.recordedRuns},
                        {"start_ms", model.startMs},
                        {"ms", model.ms},
                        {"kernels", jsonArray(model.kernels, describeKernel)},
                        {"comparison", toJson(model.comparison)}};
  };
  return json::Object{{"models", jsonArray(summary.models, describe)}};
}

} // namespace glassine
