// libonnx's version converter does the work, apart from broadcasting: in 1.24 it misplaces an
// operand whose 'axis' is not 0, ignores PRelu's slope, and wants all sizes to be constants.

#include "import/model/OldOpsets.h"

#include "import/model/NodeOrder.h"
#include "import/model/Protos.h"
#include "import/model/Provenance.h"
#include "support/Error.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

namespace glassine {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

static std::optional<onnx::AttributeProto> takeAttribute(onnx::NodeProto &node, StringRef name) {
  auto found =
      llvm::find_if(*node.mutable_attribute(), [&](auto &each) { return each.name() == name; });
  if (found == node.mutable_attribute()->end())
    return std::nullopt;
  onnx::AttributeProto attribute = *found;
  node.mutable_attribute()->erase(found);
  return attribute;
}

/// The ranks of all the tensors for which libonnx can infer one.
static llvm::StringMap<int64_t> inferRanks(onnx::ModelProto model) {
  Nodes sorted;
  for (int index : executionOrder(model.graph()))
    *sorted.Add() = model.graph().node(index);
  model.mutable_graph()->mutable_node()->Swap(&sorted);
  onnx::shape_inference::InferShapes(model);
  llvm::StringMap<int64_t> ranks;
  forEachGraph(model.graph(), [&](const onnx::GraphProto &graph) {
    for (const auto *infos : {&graph.input(), &graph.value_info(), &graph.output()})
      for (const onnx::ValueInfoProto &info : *infos)
        if (info.type().tensor_type().has_shape())
          ranks[info.name()] = info.type().tensor_type().shape().dim_size();
    for (const onnx::TensorProto &initializer : graph.initializer())
      ranks[initializer.name()] = initializer.dims_size();
  });
  return ranks;
}

namespace {
class Upgrader {
public:
  explicit Upgrader(int opset) : opset(opset) {}

  void upgrade(onnx::GraphProto &graph) {
    std::vector<onnx::NodeProto *> outdated;
    Nodes added;
    for (int index = 0; index < graph.node_size(); ++index) {
      onnx::NodeProto &node = *graph.mutable_node(index);
      for (onnx::AttributeProto &attribute : *node.mutable_attribute())
        if (attribute.has_g())
          upgrade(*attribute.mutable_g());
      const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
      if (!isDefaultDomain(node.domain()) || !schema || node.output().empty() ||
          schema == onnx::OpSchemaRegistry::Schema(node.op_type(), oldestOpset))
        continue;
      node.set_name(nodeName(node, index));
      if (schema->attributes().contains("broadcast") || node.op_type() == "PRelu")
        dropBroadcast(graph, node);
      else if (node.op_type() == "Cast")
        upgradeCast(node);
      else
        outdated.push_back(&node);
    }
    convert(outdated, added);
    // New nodes go at the end, where they change no other node's index. The importer sorts them.
    graph.mutable_node()->MergeFrom(added);
  }

  /// The model must have the new opset by now, since the old ones infer few shapes.
  void alignOperands(const onnx::ModelProto &model) const {
    if (misaligned.empty())
      return;
    llvm::StringMap<int64_t> ranks = inferRanks(model);
    for (const Misaligned &pending : misaligned)
      align(pending, ranks);
  }

private:
  /// A node whose second operand starts at `axis` of the first, and not where NumPy would put it.
  struct Misaligned {
    onnx::GraphProto *graph;
    onnx::NodeProto *place, original;
    int64_t axis;
  };

  /// Such a node becomes an Identity for now, from which shape inference learns its shape.
  void dropBroadcast(onnx::GraphProto &graph, onnx::NodeProto &node) {
    takeAttribute(node, "consumed_inputs");
    std::optional<onnx::AttributeProto> broadcast = takeAttribute(node, "broadcast");
    std::optional<onnx::AttributeProto> axis = takeAttribute(node, "axis");
    bool isSlope = node.op_type() == "PRelu";
    if (node.input_size() != 2 || !(isSlope || (axis && broadcast && broadcast->i() != 0)))
      return;
    misaligned.push_back({&graph, &node, node, isSlope ? 1 : axis->i()});
    node.set_op_type("Identity");
    node.mutable_input()->RemoveLast();
  }

  static void align(const Misaligned &pending, const llvm::StringMap<int64_t> &ranks) {
    onnx::NodeProto &node = *pending.place = pending.original;
    for (const std::string &input : node.input())
      check(ranks.contains(input), "node '{0}' ({1}) needs the rank of '{2}', which is unknown",
            node.name(), node.op_type(), input);
    int64_t rank = ranks.at(node.input(0)), own = ranks.at(node.input(1));
    int64_t start =
        std::clamp<int64_t>(pending.axis < 0 ? pending.axis + rank : pending.axis, 0, rank);
    if (start + own >= rank || (node.op_type() == "PRelu" && own != 1))
      return;
    auto axes = llvm::seq(own, rank - start);
    onnx::NodeProto &unsqueeze = *pending.graph->add_node();
    unsqueeze.set_op_type("Unsqueeze");
    unsqueeze.set_name(node.name() + ".aligned");
    unsqueeze.add_input(node.input(1));
    unsqueeze.add_output(node.output(0) + ".aligned");
    *unsqueeze.add_attribute() =
        onnx::MakeAttribute("axes", std::vector<int64_t>(axes.begin(), axes.end()));
    node.set_input(1, unsqueeze.output(0));
  }

  /// The type used to be given by name. The converter has no rule for this.
  static void upgradeCast(onnx::NodeProto &node) {
    onnx::TensorProto::DataType code{};
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.name() == "to" && onnx::TensorProto::DataType_Parse(attribute.s(), &code))
        attribute = onnx::MakeAttribute("to", static_cast<int64_t>(code));
  }

  /// The converter sees these nodes alone, and so no weights, whose places in the file it would
  /// lose.
  void convert(ArrayRef<onnx::NodeProto *> nodes, Nodes &added) const {
    if (nodes.empty())
      return;
    onnx::ModelProto part;
    part.set_ir_version(onnx::IR_VERSION);
    part.add_opset_import()->set_version(opset);
    onnx::GraphProto &graph = *part.mutable_graph();
    llvm::StringSet<> defined{""};
    llvm::StringMap<onnx::NodeProto *> makers;
    for (onnx::NodeProto *node : nodes) {
      for (const std::string &input : node->input())
        if (defined.insert(input).second)
          graph.add_input()->set_name(input);
      defined.insert(node->output().begin(), node->output().end());
      makers[node->output(0)] = node;
      (*graph.add_node() = *node).clear_domain();
    }
    part = onnx::version_conversion::ConvertVersion(part, oldestOpset);
    // An attribute that has become an input, such as Reshape's 'shape', comes as an initializer.
    for (const onnx::TensorProto &initializer : part.graph().initializer()) {
      onnx::NodeProto &constant = *added.Add();
      constant.set_op_type("Constant");
      constant.add_output(initializer.name());
      *constant.add_attribute() = onnx::MakeAttribute("value", initializer);
    }
    for (onnx::NodeProto &converted : *part.mutable_graph()->mutable_node()) {
      onnx::NodeProto *node = makers.lookup(converted.output(0));
      if (!node) {
        *added.Add() = converted;
        continue;
      }
      node->mutable_input()->Swap(converted.mutable_input());
      node->mutable_attribute()->Swap(converted.mutable_attribute());
    }
  }

  int opset;
  std::vector<Misaligned> misaligned;
};
} // namespace

void upgradeOldOpset(onnx::ModelProto &model) {
  for (onnx::OperatorSetIdProto &imported : *model.mutable_opset_import()) {
    int64_t opset = imported.version();
    if (!isDefaultDomain(imported.domain()) || opset < 1 || opset >= oldestOpset)
      continue;
    imported.set_version(oldestOpset);
    try {
      Upgrader upgrader(static_cast<int>(opset));
      upgrader.upgrade(*model.mutable_graph());
      upgrader.alignOperands(model);
    } catch (const std::exception &error) {
      // The converter's messages start with a place in its source.
      StringRef why = error.what(), cause = why.rsplit("failed: ").second;
      fail<ModelError>(
          "it cannot be converted from opset {0} to {1}: {2}\n  hint: export it with a later opset",
          opset, oldestOpset, cause.empty() ? why : cause);
    }
  }
}

} // namespace glassine
