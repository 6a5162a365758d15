// The facts as page/data.js reads them. Nodes are known by their positions, and steps by number.

#include "formats/JsonOutput.h"
#include "tensor/Print.h"
#include "tools/observe/SourceGraph.h"
#include "tools/report/Facts.h"
#include "tools/report/Report.h"

#include "llvm/ADT/StringExtras.h"

#include <onnx/onnx_pb.h>

namespace glassine {

namespace json = llvm::json;

static json::Value remarksJson(const Facts &facts, int64_t position) {
  auto remarks = facts.history.remarks.find(position);
  if (remarks == facts.history.remarks.end())
    return json::Array();
  return jsonArray(remarks->second, [](const Remarks::Line &line) {
    return json::Object{
        {"topic", line.topic}, {"declined", line.isDeclined}, {"text", jsonText(line.text)}};
  });
}

/// A node's attributes of numbers and text, cut short. Tensors and graphs appear elsewhere on the
/// page.
static json::Array attributesJson(const onnx::NodeProto &node) {
  constexpr int maxItems = 16;
  constexpr size_t maxBytes = 200;
  auto list = [&](const auto &items, auto convert) {
    std::vector<std::string> texts;
    for (int index = 0; index < std::min(items.size(), maxItems); ++index)
      texts.push_back(convert(items[index]));
    return format("[{0}{1}]", llvm::join(texts, ", "), items.size() > maxItems ? ", ..." : "");
  };
  auto integer = [](int64_t value) { return std::to_string(value); };
  auto real = [](float value) { return formatElement(Tensor::scalar(DType::F32, value), 0); };
  auto text = [&](StringRef value) {
    return format("{0}{1}", value.take_front(maxBytes), value.size() > maxBytes ? "..." : "");
  };
  json::Array attributes;
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    std::string value = attribute.has_i()          ? integer(attribute.i())
                        : attribute.has_f()        ? real(attribute.f())
                        : attribute.has_s()        ? text(attribute.s())
                        : attribute.ints_size()    ? list(attribute.ints(), integer)
                        : attribute.floats_size()  ? list(attribute.floats(), real)
                        : attribute.strings_size() ? list(attribute.strings(), text)
                                                   : "";
    if (!value.empty())
      attributes.push_back(json::Array{jsonText(attribute.name()), jsonText(value)});
  }
  return attributes;
}

static json::Value nodesJson(const Facts &facts) {
  llvm::DenseMap<int64_t, StringRef> sources;
  forEachOpIn(facts.graph->body(), [&](Operation *op) {
    for (NodeAttr node : nodesOf(op->getLoc()))
      sources[node.getPosition()] = node.getSource();
  });
  const Outline &outline = facts.graph->outline();
  auto tensor = [&](StringRef name) { return jsonText(outline.spellingOf(name)); };
  return jsonArray(outline.nodes, [&](const ModelNode &node) {
    return json::Object{{"position", node.position},
                        {"name", jsonText(node.name)},
                        {"op", jsonText(node.op)},
                        {"module", jsonText(node.module)},
                        {"source", jsonText(sources.lookup(node.position))},
                        {"attributes", attributesJson(*node.proto)},
                        {"inputs", jsonArray(node.inputs, tensor)},
                        {"outputs", jsonArray(node.outputs, tensor)},
                        {"remarks", remarksJson(facts, node.position)}};
  });
}

static json::Value toJson(const TensorRange &range) {
  json::Object object = toJson(range.statistics);
  object["name"] = jsonText(range.name);
  object["type"] = range.type;
  object["is_float"] = isFloat(range.dtype);
  object["elements"] = range.elements;
  object["bytes"] = range.bytes;
  object["iterations"] = range.iterations;
  object["recomputed"] = range.isRecomputed;
  object["constant"] = range.isConstant;
  return object;
}

static json::Value toJson(const History::Step &step) {
  return json::Object{{"name", jsonText(step.name)},
                      {"code", textOrNull(step.function)},
                      {"nodes", json::Array(step.nodes)}};
}

static json::Value toJson(const History::Pass &pass) {
  return json::Object{{"name", pass.name},
                      {"stage", nameOf(pass.stage)},
                      {"ms", pass.ms},
                      {"functions", jsonArray(pass.functions, [](const History::Function &one) {
                         return json::Array{jsonText(one.name), one.part};
                       })}};
}

/// Unlike a profile's own JSON, it has the sums from which the rates of any group follow.
static json::Value timeJson(const Profile &profile) {
  auto describe = [](const ProfileRow &row) {
    return json::Object{{"number", row.number},
                        {"op", jsonText(row.op)},
                        {"module", jsonText(row.module)},
                        {"ms", row.ms},
                        {"spread_ms", row.spreadMs},
                        {"waste_ms", row.wasteMs},
                        {"flops", row.operations},
                        {"integer_operations", row.integerOperations},
                        {"bytes", row.bytes},
                        {"causes", jsonArray(row.causes, jsonText)}};
  };
  return json::Object{{"total_ms", profile.totalMs},
                      {"spread_ms", profile.spreadMs},
                      {"kernel_ms", profile.kernelMs()},
                      {"runs", profile.request.runs},
                      {"threads", profile.threads},
                      {"peak_rss_bytes", profile.peakBytes},
                      {"machine_gflops", profile.limits.gigaflops},
                      {"machine_integer_gops", profile.limits.integerGigaops},
                      {"machine_gbps", profile.limits.gigabytesPerSecond},
                      {"kernels", jsonArray(profile.kernels, describe)}};
}

static json::Value memoryJson(const Summary &summary) {
  auto describe = [](const Summary::Buffer &buffer) {
    return json::Object{{"name", jsonText(buffer.name)},
                        {"later", jsonArray(buffer.later, jsonText)},
                        {"offset", buffer.offset},
                        {"bytes", buffer.bytes.value},
                        {"formula", jsonText(buffer.bytes.formula)},
                        {"first", buffer.first},
                        {"last", buffer.last},
                        {"users", json::Array(buffer.users)}};
  };
  return json::Object{{"weights_bytes", summary.weightsBytes},
                      {"arena_bytes", summary.arenaBytes},
                      {"lower_bound_bytes", summary.lowerBoundBytes},
                      {"peak_step", summary.peakKernel},
                      {"buffers", jsonArray(summary.buffers, describe)},
                      {"heap_buffers", jsonArray(summary.heapBuffers, describe)}};
}

static json::Value diffJson(const DiffResult &result) {
  json::Value whole = toJson(result);
  return json::Object{{"nodes", std::move((*whole.getAsObject())["nodes"])},
                      {"text", jsonText(toText(result))}};
}

/// What `glassine quantize` has noted of each layer, as JSON for the page to parse.
static json::Value quantizationJson(const ModelMetadata &metadata) {
  auto entry = metadata.properties.find("glassine.quantization");
  return entry == metadata.properties.end() ? nullptr : jsonText(entry->second);
}

static json::Value modelJson(const Facts &facts) {
  auto port = [](const Declaration &declaration) {
    return json::Object{{"name", jsonText(declaration.name)},
                        {"type", jsonText(declaration.describeType())}};
  };
  const ModelMetadata &metadata = facts.metadata;
  const Summary &summary = facts.summary;
  return json::Object{{"producer", jsonText(metadata.producer + " " + metadata.producerVersion)},
                      {"opsets", jsonCounts(metadata.opsets)},
                      {"inputs", jsonArray(summary.inputs, port)},
                      {"outputs", jsonArray(summary.outputs, port)},
                      {"dims", jsonCounts(summary.assumedDims)},
                      {"op_counts", jsonCounts(summary.opCounts)},
                      {"optimized_op_counts", jsonCounts(summary.optimizedOpCounts)},
                      {"remarks", remarksJson(facts, Remarks::wholeModel)},
                      {"warnings", jsonArray(facts.history.warnings, jsonText)}};
}

json::Value pageData(const Facts &facts, const ReportRequest &request,
                     ArrayRef<Highlight> highlights) {
  auto each = [](const auto &items) {
    return jsonArray(items, [](const auto &item) { return toJson(item); });
  };
  auto placed = [](const Highlight &highlight) {
    json::Value value = toJson(highlight);
    if (!highlight.node.empty())
      (*value.getAsObject())["position"] = highlight.position;
    return value;
  };
  return json::Object{
      {"title",
       jsonText(facts.history.file.empty() ? facts.metadata.graphName : facts.history.file)},
      {"version", version()},
      {"cpu", facts.history.cpu},
      {"optimized", facts.options.code.optimize},
      {"disabled_rewrites", jsonArray(facts.options.code.disabledRewrites, jsonText)},
      {"notes", jsonArray(request.notes, jsonText)},
      {"error", textOrNull(facts.error)},
      {"highlights", jsonArray(highlights, placed)},
      {"model", modelJson(facts)},
      {"nodes", nodesJson(facts)},
      {"steps", each(facts.history.steps)},
      {"passes", each(facts.history.passes)},
      {"time", facts.profile ? timeJson(*facts.profile) : nullptr},
      {"diff", facts.diff ? diffJson(*facts.diff) : nullptr},
      {"quantization", quantizationJson(facts.metadata)},
      {"memory", memoryJson(facts.summary)},
      {"tensors", each(facts.ranges.tensors)},
      {"nan_check", toJson(facts.ranges.nans)},
      {"float16_check", toJson(facts.ranges.float16)}};
}

} // namespace glassine
