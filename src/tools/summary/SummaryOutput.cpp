#include "formats/JsonOutput.h"
#include "support/Error.h"
#include "support/Printable.h"
#include "support/Table.h"
#include "tools/summary/Summary.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

namespace json = llvm::json;

static bool isAtPeak(const Summary &summary, const Summary::Buffer &buffer) {
  return buffer.first <= summary.peakKernel && summary.peakKernel <= buffer.last;
}

//===--- Text -------------------------------------------------------------------------------===//

static std::string signatureTable(const Summary &summary) {
  Table table({"Port", "Name", "Type"});
  for (const Declaration &input : summary.inputs)
    table.add({"input", input.name, input.describeType()});
  for (const Declaration &output : summary.outputs)
    table.add({"output", output.name, output.describeType()});
  return table.str();
}

static std::string opTable(const Summary &summary) {
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for (const auto &[op, count] : summary.opCounts)
    counts[op].first = count;
  for (const auto &[op, count] : summary.optimizedOpCounts)
    counts[op].second = count;
  Table table({"Operator", "Before", summary.unsupported.empty() ? "After" : ""});
  std::pair<int64_t, int64_t> total;
  auto add = [&](const std::string &label, std::pair<int64_t, int64_t> count) {
    table.add({label, std::to_string(count.first),
               summary.unsupported.empty() ? std::to_string(count.second) : ""});
  };
  for (const auto &[op, count] : counts) {
    add(op, count);
    total = {total.first + count.first, total.second + count.second};
  }
  add("Total", total);
  return table.str();
}

static std::string totals(const Summary &summary) {
  std::string text;
  if (!summary.assumedDims.empty()) {
    std::vector<std::string> dims;
    for (const auto &[name, value] : summary.assumedDims)
      dims.push_back(format("{0}={1}", printable(name), value));
    text += format("Numbers are for {0}; --dim chooses others.\n", llvm::join(dims, ", "));
  }
  const auto &[operations, formula] = summary.operations;
  text += format("FLOPs    {0:N}", operations);
  if (llvm::any_of(summary.kernels, [](auto &kernel) { return !kernel.operations; }))
    text += " and more that depend on data";
  if (!formula.empty())
    text += format(" ({0})", printable(formula));
  return text + format("\nWeights  {0:N} bytes ({1})\nArena    {2:N} bytes ({3}); no layout could "
                       "take less than {4:N}\n",
                       summary.weightsBytes, formatBytes(summary.weightsBytes), summary.arenaBytes,
                       formatBytes(summary.arenaBytes), summary.lowerBoundBytes);
}

static std::string kernelTable(const Summary &summary) {
  Table table({"#", "Kernel", "FLOPs", "Nodes"});
  for (auto [number, kernel] : llvm::enumerate(summary.kernels))
    table.add({std::to_string(number), kernel.name,
               kernel.operations ? format("{0:N}", *kernel.operations) : "?",
               abbreviated(kernel.nodes)});
  return table.str();
}

static std::string bufferTable(const Summary &summary) {
  bool hasFormulas = !summary.assumedDims.empty() || !summary.heapBuffers.empty();
  Table table(
      {"Offset", "End", "Bytes", hasFormulas ? "Formula" : "", "First", "Last", "Peak", "Tensor"});
  auto add = [&](const Summary::Buffer &buffer, bool isPlaced) {
    auto number = [&](int64_t value) { return isPlaced ? std::to_string(value) : ""; };
    table.add({number(buffer.offset), number(buffer.offset + buffer.bytes.value),
               number(buffer.bytes.value), buffer.bytes.formula, std::to_string(buffer.first),
               std::to_string(buffer.last), isPlaced && isAtPeak(summary, buffer) ? "*" : "",
               buffer.name + (buffer.later.empty() ? "" : ", then " + abbreviated(buffer.later))});
  };
  for (const Summary::Buffer &buffer : summary.buffers)
    add(buffer, true);
  for (const Summary::Buffer &buffer : summary.heapBuffers)
    add(buffer, false);
  return table.str();
}

std::string toText(const Summary &summary) {
  std::vector<std::string> parts{signatureTable(summary), opTable(summary)};
  if (!summary.unsupported.empty())
    parts.push_back(format("It cannot be compiled: {0}\n", printableLines(summary.unsupported)));
  else
    parts.insert(parts.end(), {totals(summary), kernelTable(summary)});
  if (!summary.buffers.empty() || !summary.heapBuffers.empty())
    parts.push_back(bufferTable(summary));
  if (!summary.ir.empty())
    parts.push_back(summary.ir);
  return llvm::join(parts, "\n");
}

//===--- JSON -------------------------------------------------------------------------------===//

static json::Value toJson(const Declaration &port) {
  json::Array shape;
  for (const DeclaredDim &dim : port.shape.value_or(std::vector<DeclaredDim>()))
    shape.push_back(dim.value ? json::Value(*dim.value) : textOrNull(dim.name));
  return json::Object{
      {"name", jsonText(port.name)},
      {"dtype", port.dtype ? json::Value(nameOf(*port.dtype)) : textOrNull(port.onnxType)},
      {"shape", port.shape ? json::Value(std::move(shape)) : nullptr}};
}

static json::Value memoryJson(const Summary &summary) {
  auto describe = [](const Summary::Buffer &buffer) {
    return json::Object{{"name", jsonText(buffer.name)},
                        {"later", jsonArray(buffer.later, jsonText)},
                        {"formula", textOrNull(buffer.bytes.formula)},
                        {"first", buffer.first},
                        {"last", buffer.last}};
  };
  auto place = [&](const Summary::Buffer &buffer) {
    json::Object object = describe(buffer);
    object["offset"] = buffer.offset;
    object["bytes"] = buffer.bytes.value;
    object["at_peak"] = isAtPeak(summary, buffer);
    return object;
  };
  return json::Object{{"weights_bytes", summary.weightsBytes},
                      {"arena_bytes", summary.arenaBytes},
                      {"lower_bound_bytes", summary.lowerBoundBytes},
                      {"buffers", jsonArray(summary.buffers, place)},
                      {"heap_buffers", jsonArray(summary.heapBuffers, describe)}};
}

json::Value toJson(const Summary &summary) {
  auto port = [](const Declaration &declaration) { return toJson(declaration); };
  auto kernel = [](const Summary::Kernel &kernel) {
    return json::Object{{"name", jsonText(kernel.name)},
                        {"nodes", jsonArray(kernel.nodes, jsonText)},
                        {"flops", kernel.operations.value_or(0)}};
  };
  return json::Object{{"inputs", jsonArray(summary.inputs, port)},
                      {"outputs", jsonArray(summary.outputs, port)},
                      {"op_counts", jsonCounts(summary.opCounts)},
                      {"optimized_op_counts", jsonCounts(summary.optimizedOpCounts)},
                      {"unsupported", textOrNull(summary.unsupported)},
                      {"assumed_dims", jsonCounts(summary.assumedDims)},
                      {"flops", summary.operations.value},
                      {"flops_formula", textOrNull(summary.operations.formula)},
                      {"kernels", jsonArray(summary.kernels, kernel)},
                      {"memory", memoryJson(summary)},
                      {"ir", textOrNull(summary.ir)}};
}

} // namespace glassine
