// The facts as page/data.js reads them. Nodes are known by their positions, and steps by number.

#include "formats/JsonOutput.h"
#include "support/Table.h"
#include "tools/diff/Changes.h"
#include "tools/observe/SourceGraph.h"
#include "tools/report/Facts.h"
#include "tools/report/Report.h"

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

/// Tensors and graphs among them appear elsewhere on the page.
static json::Array attributesJson(const onnx::NodeProto &node) {
  json::Array attributes;
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (std::string value = describeValue(attribute); !value.empty())
      attributes.push_back(json::Array{jsonText(attribute.name()), jsonText(value)});
  return attributes;
}

/// The type that the node computes in: its weights' if it has some, and else its first result's.
static std::string numberFormatOf(const SourceGraph &graph, const ModelNode &node) {
  constexpr int64_t leastWeights = 16;
  Value typical = node.outputs.empty() ? Value() : graph.valueOf(node.outputs.front());
  int64_t most = leastWeights;
  for (StringRef name : node.inputs) {
    const ModelNode *maker = graph.makerOf(name);
    Value value = graph.valueOf(maker && maker->op == "DequantizeLinear" ? maker->inputs[0] : name);
    if (!value || !graph.isConstant(value))
      continue;
    if (int64_t size = product(shapeOf(value)).constantTerm(); size > most)
      std::tie(typical, most) = std::pair(value, size);
  }
  for (const onnx::AttributeProto &attribute : node.proto->attribute())
    if (attribute.name() == "bits")
      return format("int{0}", attribute.i());
  return typical ? nameOf(dtypeOf(typical)).str() : "";
}

/// What the graph view draws of a node.
static json::Object nodeJson(const SourceGraph &graph, const ModelNode &node) {
  auto tensor = [&](StringRef name) { return jsonText(graph.outline().spellingOf(name)); };
  json::Object object{{"position", node.position},
                      {"name", jsonText(node.name)},
                      {"op", jsonText(node.op)},
                      {"module", jsonText(node.module)},
                      {"source", jsonText(node.source)},
                      {"format", numberFormatOf(graph, node)},
                      {"attributes", attributesJson(*node.proto)},
                      {"inputs", jsonArray(node.inputs, tensor)},
                      {"outputs", jsonArray(node.outputs, tensor)}};
  if (graph.isShapeArithmetic(node))
    object["is_shape"] = true;
  if (llvm::all_of(node.outputs, [&](StringRef name) {
        return graph.valueOf(name) && graph.isConstant(graph.valueOf(name));
      }))
    object["is_constant"] = true;
  if (Operation *flow = graph.blockOf(node)->getParentOp(); isFlow(flow))
    object["within"] = blamedNode(flow->getLoc()).getPosition();
  json::Array yields;
  for (const onnx::AttributeProto &attribute : node.proto->attribute())
    for (const onnx::ValueInfoProto &output : attribute.g().output())
      yields.push_back(jsonText(output.name()));
  if (!yields.empty())
    object["yields"] = std::move(yields);
  return object;
}

static json::Value nodesJson(const Facts &facts) {
  return jsonArray(facts.graph->outline().nodes, [&](const ModelNode &node) {
    json::Object object = nodeJson(*facts.graph, node);
    object["remarks"] = remarksJson(facts, node.position);
    return object;
  });
}

static json::Value portsJson(ArrayRef<Declaration> ports) {
  return jsonArray(ports, [](const Declaration &port) {
    return json::Object{{"name", jsonText(port.name)}, {"type", jsonText(port.describeType())}};
  });
}

/// The other model's graph, and what has become of each node.
static json::Value changesJson(const ModelChanges &changes) {
  const SourceGraph &other = *changes.other;
  auto describe = [](const NodeChange &change) {
    return json::Object{{"kind", nameOf(change.kind)},
                        {"node", jsonText(change.node)},
                        {"tensor", jsonText(change.tensor)},
                        {"other_position", change.otherPosition},
                        {"details", jsonArray(change.details, jsonText)}};
  };
  return json::Object{{"nodes", jsonArray(other.outline().nodes,
                                          [&](auto &node) { return nodeJson(other, node); })},
                      {"inputs", portsJson(changes.otherPorts.inputs)},
                      {"outputs", portsJson(changes.otherPorts.outputs)},
                      {"changes", jsonArray(changes.nodes, describe)}};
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
                      {"first", std::move((*whole.getAsObject())["first"])},
                      {"against", jsonText(result.against)},
                      {"other", result.changes ? changesJson(*result.changes) : nullptr},
                      {"text", jsonText(toText(result, /*withPairs=*/true))}};
}

/// What `glassine quantize` has noted of each layer, as JSON for the page to parse.
static json::Value quantizationJson(const ModelMetadata &metadata) {
  auto entry = metadata.properties.find("glassine.quantization");
  return entry == metadata.properties.end() ? nullptr : jsonText(entry->second);
}

static json::Value modelJson(const Facts &facts) {
  const ModelMetadata &metadata = facts.metadata;
  const Summary &summary = facts.summary;
  return json::Object{{"producer", jsonText(metadata.producer + " " + metadata.producerVersion)},
                      {"opsets", jsonCounts(metadata.opsets)},
                      {"inputs", portsJson(summary.inputs)},
                      {"outputs", portsJson(summary.outputs)},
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
  std::vector<std::string> notes = request.notes;
  if (!facts.sample.name.empty())
    notes.push_back(format("the ranges and errors are over {0}, and the rest is of sample '{1}'",
                           counted(facts.ranges.samples, "sample"), facts.sample.name));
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
      {"notes", jsonArray(notes, jsonText)},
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
