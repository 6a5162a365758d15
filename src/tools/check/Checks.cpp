// Results as text and JSON. Suspects.cpp finds them.

#include "tools/check/Checks.h"

#include "formats/JsonOutput.h"
#include "ir/Origin.h"
#include "support/Error.h"
#include "support/Printable.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace glassine {

namespace json = llvm::json;

//===--- Text -------------------------------------------------------------------------------===//

std::string summarize(const Finding &finding) {
  std::string node = describeNode(finding.node, finding.op, finding.module, finding.source);
  std::string place = format("{0} at [{1}] of '{2}'", finding.valueText,
                             llvm::iterator_range(finding.index), finding.tensor);
  if (finding.cause == Finding::Cause::Given)
    return format("the model is given {0}{1}", place,
                  finding.node.empty() ? "" : ", first read by " + node);
  return format("{0}{1} makes {2}", finding.cause == Finding::Cause::Kernel ? "the kernel of " : "",
                node, place);
}

static std::string formatFinding(const Finding &finding) {
  std::string text = format("{0}\n  it is {1}, with {2} such element{3}\n", summarize(finding),
                            finding.type, finding.count, finding.count == 1 ? "" : "s");
  if (finding.cause == Finding::Cause::Kernel)
    text += "  this is the kernel's fault: recomputing the node does not make it\n"
            "  hint: a float32 sum or a folded scale may have overflowed, or a convolution by "
            "Winograd's method spread an infinity; compare with -O0\n";
  for (const Finding::Input &input : finding.inputs)
    text += format("  input {0}: {1}{2}\n    {3}\n", input.name, input.type,
                   input.element.empty() ? "" : ", there " + input.element,
                   formatStatistics(input.statistics));
  return text;
}

std::string formatFindings(const CheckResult &result) {
  bool isRange = result.check == Check::Float16;
  StringRef title = isRange ? "check-fp16" : "check-nan";
  if (result.findings.empty())
    return format("{0}: no finding\n", title);
  std::string text;
  for (const Finding &finding : result.findings)
    text += format("{0}: {1}", title, formatFinding(finding));
  if (!result.keepInFloat32.empty())
    text += format("{0}: float16 ends at 65504, so keep these nodes in float32\n  {1}\n", title,
                   llvm::join(result.keepInFloat32, "\n  "));
  return printableLines(text);
}

std::vector<std::string> formatNotes(const CheckResult &result) {
  std::vector<std::string> notes;
  for (const Finding &note : result.notes)
    notes.push_back(
        format("{0}, which is harmless: {1}", summarize(note),
               std::isnan(note.value) ? "it is replaced or left out" : "it only masks"));
  return notes;
}

//===--- JSON -------------------------------------------------------------------------------===//

json::Object toJson(const Statistics &statistics) {
  return json::Object{{"min", jsonNumber(statistics.min)},
                      {"max", jsonNumber(statistics.max)},
                      {"mean", jsonNumber(statistics.mean)},
                      {"std", jsonNumber(statistics.deviation)},
                      {"nan", statistics.nans},
                      {"inf", statistics.infinities},
                      {"zero", statistics.zeros},
                      {"denormal", statistics.denormals}};
}

static json::Value toJson(const Finding &finding) {
  constexpr const char *causes[] = {"node", "given", "kernel"};
  json::Array inputs;
  for (const Finding::Input &input : finding.inputs)
    inputs.push_back(json::Object{{"name", textOrNull(input.name)},
                                  {"type", input.type},
                                  {"element", textOrNull(input.element)},
                                  {"stats", toJson(input.statistics)}});
  return json::Object{{"node", textOrNull(finding.node)},
                      {"op", textOrNull(finding.op)},
                      {"tensor", textOrNull(finding.tensor)},
                      {"index", json::Array(finding.index)},
                      {"value", jsonNumber(finding.value)},
                      {"count", finding.count},
                      {"cause", causes[static_cast<size_t>(finding.cause)]},
                      {"inputs", std::move(inputs)}};
}

json::Object toJson(const CheckResult &result) {
  auto listOf = [](ArrayRef<Finding> findings) {
    return json::Array(llvm::map_range(findings, [](auto &finding) { return toJson(finding); }));
  };
  json::Object document{{"first", result.findings.empty() ? nullptr : toJson(result.findings[0])},
                        {"findings", listOf(result.findings)},
                        {"notes", listOf(result.notes)}};
  if (result.check == Check::Float16)
    document["keep_in_float32"] = json::Array(llvm::map_range(result.keepInFloat32, textOrNull));
  return document;
}

} // namespace glassine
