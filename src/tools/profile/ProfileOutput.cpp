#include "formats/JsonOutput.h"
#include "support/Error.h"
#include "support/Table.h"
#include "tools/observe/Outline.h"
#include "tools/profile/Profile.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

namespace json = llvm::json;

/// In billions a second.
static double rate(int64_t amount, double ms) {
  return ms > 0 ? static_cast<double>(amount) / ms / 1e6 : 0;
}

/// "1x64x56x56, 64x64x3x3 -> 1x64x56x56"
static std::string describeShapes(ArrayRef<Extents> shapes) {
  std::string text;
  for (const Extents &shape : shapes) {
    text += text.empty() ? "" : &shape == &shapes.back() ? " -> " : ", ";
    text += shape.empty() ? "scalar" : format("{0:$[x]}", llvm::iterator_range(shape));
  }
  return text;
}

/// What the row's name and nodes do not tell of where it is in the user's code.
static std::string describeOrigin(const ProfileRow &row) {
  return describeOrigin(row.nodes.empty() ? "" : row.nodes.front(),
                        row.module == row.name ? "" : row.module, row.source);
}

std::string describeTotals(const Startup &startup, StringRef inference, int64_t peakBytes) {
  return format("Load         {0:F1} ms\nCompile      {1}\nInference    {2}\nPeak memory  {3}\n",
                startup.loadMs,
                startup.compileMs > 0 ? format("{0:F1} ms", startup.compileMs)
                                      : "none: it was compiled already",
                inference, formatBytes(peakBytes));
}

std::string toText(const Profile &profile) {
  const MachineLimits &limits = profile.limits;
  std::string inference =
      format("{0:F3} ms, the median of {1} on {2} (spread {3:F3}); {4:F3} in {5}", profile.totalMs,
             counted(profile.request.runs, "run"), counted(profile.threads, "thread"),
             profile.spreadMs, profile.kernelMs(), counted(std::ssize(profile.kernels), "kernel"));
  std::string text = describeTotals(profile.startup, inference, profile.peakBytes);
  bool hasIntegers = llvm::any_of(profile.kernels, std::mem_fn(&ProfileRow::integerOperations));
  text += format(
      "Machine      {0:F0} GFLOP/s{1}; {2:F1} GB/s from main memory, which caches exceed\n\n",
      limits.gigaflops,
      hasIntegers ? format(", and {0:F0} on 8-bit integers", limits.integerGigaops) : "",
      limits.gigabytesPerSecond);

  using enum ProfileRequest::Grouping;
  bool byKernel = profile.request.by == Kernel;
  bool hasOrigins = llvm::any_of(
      profile.rows, [](const ProfileRow &row) { return !describeOrigin(row).empty(); });
  Table table({byKernel                   ? "Kernel"
               : profile.request.by == Op ? "Op"
                                          : "Module",
               "ms", "Spread", "Share", "GFLOP/s", "Of limit", "GB/s", "Of limit", "Waste ms",
               "Cause", "Shapes", byKernel ? "Nodes" : "Kernels", hasOrigins ? "From" : ""});
  auto percent = [](double fraction) { return format("{0:F0}%", 100 * fraction); };
  for (const ProfileRow &row : profile.rows) {
    double gigaflops = rate(row.operations, row.ms), gigabytes = rate(row.bytes, row.ms);
    double leastMs = limits.nanosecondsFor(row.operations, row.integerOperations) / 1e6;
    table.add({row.name, format("{0:F3}", row.ms), format("{0:F3}", row.spreadMs),
               format("{0:F1}%", 100 * row.ms / profile.totalMs), format("{0:F1}", gigaflops),
               percent(row.ms > 0 ? leastMs / row.ms : 0), format("{0:F1}", gigabytes),
               percent(gigabytes / limits.gigabytesPerSecond), format("{0:F3}", row.wasteMs),
               abbreviated(row.causes), describeShapes(row.shapes),
               byKernel ? abbreviated(row.nodes) : std::to_string(row.steps), describeOrigin(row)});
  }
  return text + table.str();
}

json::Value toJson(const Profile &profile) {
  auto describe = [&](const ProfileRow &row) {
    return json::Object{
        {"name", jsonText(row.name)},
        {"nodes", jsonArray(row.nodes, jsonText)},
        {"module", textOrNull(row.module)},
        {"source", textOrNull(row.source)},
        {"steps", row.steps},
        {"ms", row.ms},
        {"spread_ms", row.spreadMs},
        {"waste_ms", row.wasteMs},
        {"share", row.ms / profile.totalMs},
        {"gflops", rate(row.operations, row.ms)},
        {"gbps", rate(row.bytes, row.ms)},
        {"shapes", jsonArray(row.shapes, [](const Extents &shape) { return json::Array(shape); })},
        {"causes", jsonArray(row.causes, jsonText)}};
  };
  return json::Object{{"load_ms", profile.startup.loadMs},
                      {"compile_ms", profile.startup.compileMs},
                      {"total_ms", profile.totalMs},
                      {"spread_ms", profile.spreadMs},
                      {"threads", profile.threads},
                      {"peak_rss_bytes", profile.peakBytes},
                      {"machine_gflops", profile.limits.gigaflops},
                      {"machine_integer_gops", profile.limits.integerGigaops},
                      {"machine_gbps", profile.limits.gigabytesPerSecond},
                      {"kernels", jsonArray(profile.kernels, describe)},
                      {"groups", jsonArray(profile.rows, describe)}};
}

} // namespace glassine
