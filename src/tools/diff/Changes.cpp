#include "tools/diff/Changes.h"

#include "import/model/Protos.h"
#include "interp/Interpreter.h"
#include "support/Error.h"
#include "support/Table.h"
#include "tools/diff/Comparison.h"
#include "tools/diff/NodeMatching.h"
#include "tools/diff/OtherSide.h"

namespace glassine {

/// A weight as a node gets it, which may be through a DequantizeLinear, a Cast or a Transpose. Null
/// if it takes more than `depth` ops in a row, or fails.
static Tensor evaluateWeight(Value value, int depth = 6) try {
  Operation *op = value.getDefiningOp();
  if (depth == 0 || isFlow(op))
    return {};
  SmallVector<Tensor> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(evaluateWeight(operand, depth - 1)))
      return {};
  return evaluateOp(op, operands);
} catch (const RunError &) {
  return {};
}

static void compareAttributes(const onnx::NodeProto &ours, const onnx::NodeProto &theirs,
                              NodeChange &change) {
  struct Setting {
    std::string text = "unset", bytes;
  };
  std::map<std::string, std::array<Setting, 2>> settings;
  for (size_t side : {0, 1}) {
    for (const onnx::AttributeProto &attribute : (side == 0 ? ours : theirs).attribute()) {
      // The nodes of a graph are compared themselves.
      if (attribute.has_g())
        continue;
      onnx::AttributeProto bare = attribute;
      bare.clear_doc_string();
      bare.clear_type();
      if (bare.has_t())
        bare.mutable_t()->clear_name();
      settings[attribute.name()][side] = {describeValue(attribute), bare.SerializeAsString()};
    }
  }
  for (const auto &[name, sides] : settings)
    if (const auto &[now, before] = sides; now.bytes != before.bytes)
      change.details.push_back(now.text == before.text || now.text.empty() || before.text.empty()
                                   ? format("{0} differs", name)
                                   : format("{0} is {1}, was {2}", name, now.text, before.text));
}

static void compareWeights(StringRef name, const Tensor &ours, StringRef otherName,
                           const Tensor &theirs, NodeChange &change) {
  constexpr int64_t maxShown = 6;
  Comparison comparison = compare(theirs, ours, {.tolerance = {INFINITY, INFINITY}});
  bool hasOneType = ours.dtype() == theirs.dtype();
  if (comparison.hasOneShape && comparison.distance.maxError == 0 && hasOneType)
    return;
  WeightChange &weight = change.weights.emplace_back(name.str(), otherName.str());
  // Integer codes mean nothing beside floats without their scale.
  if (comparison.hasOneShape && isFloat(ours.dtype()) == isFloat(theirs.dtype()))
    weight.distance = comparison.distance;
  std::string types = format("is {0}, was {1}", ours.describeType(), theirs.describeType());
  if (hasOneType && ours.size() <= maxShown && theirs.size() <= maxShown && ours.rank() <= 1 &&
      theirs.rank() == ours.rank())
    change.details.push_back(
        format("'{0}' is {1}, was {2}", name, listElements(ours), listElements(theirs)));
  else if (!weight.distance || weight.distance->maxError == 0)
    change.details.push_back(format("'{0}' {1}", name, types));
  else
    change.details.push_back(format("'{0}' {1}differs by up to {2:e2} ({3:f1} dB)", name,
                                    hasOneType ? "" : types + ", and ",
                                    comparison.distance.maxError, comparison.distance.sqnr()));
}

namespace {
class ChangeFinder {
public:
  ChangeFinder(const SourceGraph &graph, const SourceGraph &other, const Signature &ports,
               const Signature &otherPorts)
      : graph(graph), other(other), ourOutputs(outputsOf(ports)),
        theirOutputs(outputsOf(otherPorts)),
        matching(graph, other, matchInputs(ports, otherPorts)) {}

  void find(ModelChanges &changes) {
    for (const ModelNode &node : graph.outline().nodes) {
      if (node.op == "Constant")
        continue;
      NodeChange &change =
          changes.nodes.emplace_back(NodeChange::Kind::Added, node.name, "", node.op);
      if (!node.outputs.empty())
        change.tensor = graph.outline().spellingOf(node.outputs.front());
      const ModelNode *before = matching.counterpartOf(&node);
      if (!before)
        continue;
      change.other = before->name;
      change.otherPosition = before->position;
      compareNodes(node, *before, change);
      change.kind = change.details.empty() ? NodeChange::Kind::Same : NodeChange::Kind::Changed;
      for (auto [ours, theirs] : llvm::zip(node.outputs, before->outputs))
        if (node.op == before->op && matching.haveSameReaders(ours, theirs))
          changes.renamed[ours] = other.outline().spellingOf(theirs);
    }
    for (const ModelNode &node : other.outline().nodes)
      if (node.op != "Constant" && !matching.counterpartOf(&node))
        changes.nodes.push_back(
            {NodeChange::Kind::Removed, "", node.name, node.op, "", node.position});
  }

  void findMisleadingNames(ModelChanges &changes) const {
    // A node that is added after a tensor's maker may rightly take over its name, as a
    // DequantizeLinear does.
    auto pointsElsewhere = [&](const ModelNode *maker, const ModelNode *otherMaker) {
      const ModelNode *counterpart = twinOf(maker);
      return counterpart && counterpart != otherMaker &&
             (twinOf(otherMaker) || otherMaker < counterpart);
    };
    for (const ModelNode &node : graph.outline().nodes)
      for (const std::string &name : node.outputs)
        if (const ModelNode *theirs = other.makerOf(name);
            theirs && (pointsElsewhere(&node, theirs) || pointsElsewhere(theirs, &node)))
          changes.misleading.insert(name);
  }

  /// Outputs pair by name or, where both have as many, by position.
  void pairOutputs(ModelChanges &changes) const {
    bool hasPair = false;
    for (auto [position, name] : llvm::enumerate(ourOutputs)) {
      bool isByName = llvm::is_contained(theirOutputs, name);
      if (!isByName && (ourOutputs.size() != theirOutputs.size() ||
                        llvm::is_contained(ourOutputs, theirOutputs[position])))
        continue;
      hasPair = true;
      changes.renamed[name] = isByName ? name : theirOutputs[position];
      if (isByName)
        changes.misleading.erase(name);
      else
        changes.misleading.insert_range(ArrayRef<StringRef>({name, theirOutputs[position]}));
    }
    // Inner tensors alone would let two unrelated models pass for a match.
    if (!hasPair)
      changes.renamed.clear();
  }

private:
  static SmallVector<StringRef> outputsOf(const Signature &ports) {
    return llvm::map_to_vector(ports.outputs, [](auto &port) { return StringRef(port.name); });
  }

  /// The counterpart, if it has the same op.
  const ModelNode *twinOf(const ModelNode *node) const {
    const ModelNode *counterpart = matching.counterpartOf(node);
    return counterpart && counterpart->op == node->op ? counterpart : nullptr;
  }

  void compareNodes(const ModelNode &node, const ModelNode &before, NodeChange &change) {
    if (node.op != before.op)
      return change.details.push_back(format("its op was {0}", before.op));
    compareAttributes(*node.proto, *before.proto, change);
    if (node.inputs.size() != before.inputs.size())
      change.details.push_back(
          format("has {0}, had {1}", counted(node.inputs.size(), "input"), before.inputs.size()));
    for (auto [ours, theirs] : llvm::zip(node.inputs, before.inputs))
      if (!matching.correspond(ours, theirs))
        compareInputs(ours, theirs, change);
    for (auto [ours, theirs] : llvm::zip(node.outputs, before.outputs))
      if (ours != theirs && llvm::is_contained(ourOutputs, ours) &&
          llvm::is_contained(theirOutputs, ours) && llvm::is_contained(theirOutputs, theirs))
        change.details.push_back(format("makes the output '{0}', made '{1}'", ours, theirs));
    for (auto [ours, theirs] : llvm::zip(node.outputs, before.outputs))
      if (Value a = graph.valueOf(ours), b = other.valueOf(theirs);
          a && b && dtypeOf(a) != dtypeOf(b))
        change.details.push_back(
            format("makes {0}, made {1}", nameOf(dtypeOf(a)), nameOf(dtypeOf(b))));
  }

  void compareInputs(StringRef ours, StringRef theirs, NodeChange &change) {
    auto weightOf = [](const SourceGraph &side, StringRef name) {
      Value value = side.valueOf(name);
      return value && side.isConstant(value) ? evaluateWeight(value) : Tensor();
    };
    // A node that only one side has is a change of its own.
    auto isFromNewNode = [&](const SourceGraph &side, StringRef name) {
      const ModelNode *maker = side.makerOf(name);
      return maker && maker->op != "Constant" && !matching.counterpartOf(maker);
    };
    Tensor weight = weightOf(graph, ours), earlier = weight ? weightOf(other, theirs) : Tensor();
    if (earlier)
      compareWeights(ours, weight, theirs, earlier, change);
    else if (!isFromNewNode(graph, ours) && !isFromNewNode(other, theirs))
      change.details.push_back(format("reads '{0}' in place of '{1}'", ours, theirs));
  }

  const SourceGraph &graph, &other;
  SmallVector<StringRef> ourOutputs, theirOutputs;
  NodeMatching matching;
};
} // namespace

ModelChanges findChanges(const SourceGraph &graph, std::shared_ptr<const SourceGraph> other,
                         const Signature &ports, const Signature &otherPorts) {
  ModelChanges changes{std::move(other), otherPorts};
  ChangeFinder finder(graph, *changes.other, ports, otherPorts);
  finder.find(changes);
  finder.findMisleadingNames(changes);
  finder.pairOutputs(changes);
  return changes;
}

} // namespace glassine
