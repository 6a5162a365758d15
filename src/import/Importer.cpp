#include "import/Importer.h"

#include "formats/Proto.h"
#include "import/Limits.h"
#include "import/Schema.h"
#include "import/custom/CustomNode.h"
#include "import/model/NodeOrder.h"
#include "import/model/Protos.h"
#include "import/model/Provenance.h"
#include "import/ops/Ops.h"
#include "interp/Elementwise.h"
#include "ir/ops/GraphOps.h"
#include "support/Progress.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace glassine {

namespace {
/// An error that already names its node, and so passes through the nodes around that one.
class NodeError : public ModelError {
public:
  using ModelError::ModelError;
};
} // namespace

Importer::Importer(MLIRContext *context, mlir::Block &block, const Model &model,
                   const Specialization &specialization, const ImportListener &listener)
    : opset(checkSupport(model, customOpsOf(context))),
      cursor{mlir::OpBuilder(context), mergeNodes(context, {})},
      assumptions(cursor, specialization), values(cursor, assumptions), tensors(context, model),
      model(model), listener(listener) {
  cursor.builder.setInsertionPointToEnd(&block);
  cursor.builder.setListener(&values);
}

int64_t Importer::versionFor(const onnx::NodeProto &node) const {
  if (isDefaultDomain(node.domain()))
    return opset;
  auto declared = model.metadata().opsets.find(node.domain());
  // ONNX Runtime's tools leave their own domain out, and it has had one version only.
  return declared == model.metadata().opsets.end() ? 1 : declared->second;
}

bool Importer::isFinal(const ModelError &error) const {
  return dynamic_cast<const NeedsInputs *>(&error) || isExhausted();
}

bool Importer::isExhausted() const {
  return repeats > limits::maxRepeats + limits::maxRepeatsPerNode * everImported.size();
}

Importer::Progress Importer::progress() const {
  return {nodeCount, labels.size(), listed.size(), renamed.size()};
}

void Importer::rewind(const Progress &to) {
  nodeCount = to.nodes;
  while (labels.size() > to.labels)
    labels.pop_back();
  listed.resize(to.listed);
  for (; renamed.size() > to.renamed; renamed.pop_back())
    renamed.back().first.setLoc(renamed.back().second);
}

//===--- Names ------------------------------------------------------------------------------===//

void Importer::declareNames(const onnx::GraphProto &graph, const NamedValues &inputs) {
  Scope &scope = scopes.back();
  auto declare = [&](const std::string &name, const std::string &owner) -> Definition & {
    auto [entry, isNew] = scope.definitions.try_emplace(name);
    check(isNew, "{0}: the name '{1}' is already taken by another tensor", owner, name);
    std::string &label = entry->second.label = name;
    for (int copy = 1; !isInDefinition && !labels.insert(label); ++copy)
      label = scope.prefix + name + (copy > 1 ? format("_{0}", copy) : "");
    return entry->second;
  };
  for (const onnx::TensorProto &initializer : graph.initializer())
    declare(initializer.name(), "an initializer").initializer = &initializer;
  for (const auto &[name, value] : inputs) {
    auto found = scope.definitions.find(name);
    bool hasDefault = found != scope.definitions.end() && !found->second.value;
    Definition &definition = hasDefault ? found->second : declare(name, "an input");
    definition.value = value;
    if (scopes.size() > 1 && !isInDefinition)
      this->name(value, definition.label, value.getLoc());
  }
  for (int index = 0; index < graph.node_size(); ++index) {
    const onnx::NodeProto &node = graph.node(index);
    for (const std::string &output : node.output())
      if (!output.empty())
        declare(output, format("node '{0}' ({1})", nodeName(node, index), node.op_type()));
  }
}

void Importer::name(Value value, StringRef label, Location origin) {
  if (value.getParentBlock() != cursor.builder.getBlock())
    renamed.emplace_back(value, value.getLoc());
  // A node that changes nothing returns an earlier value, which gains this node and this name.
  Location nodes = mergeNodes(value.getContext(), {value.getLoc(), origin});
  value.setLoc(withName(withNamesOf(nodes, value.getLoc()), label));
}

Value Importer::emitTensor(const onnx::TensorProto &tensor, StringRef name) {
  if (tensor.data_type() == onnx::TensorProto::STRING)
    return emitTensor(fromProto(tensor), name);
  return cursor.emit().constant(tensors.constantOf(tensor, name));
}

Importer::Definition &Importer::definitionOf(StringRef name) {
  for (Scope &scope : llvm::reverse(scopes))
    if (auto found = scope.definitions.find(name); found != scope.definitions.end())
      return found->second;
  fail<ModelError>("the tensor '{0}' is undefined: it is no input, initializer or node's output",
                   name);
}

Value Importer::valueOf(StringRef name) {
  Definition &definition = definitionOf(name);
  if (!definition.value && definition.initializer) {
    mlir::OpBuilder::InsertionGuard restore(cursor.builder);
    for (const Scope &scope : scopes)
      if (scope.definitions.contains(name))
        cursor.builder.setInsertionPointToEnd(scope.block);
    llvm::SaveAndRestore origin(
        cursor.origin, withName(mergeNodes(cursor.builder.getContext(), {}), definition.label));
    definition.value = emitTensor(*definition.initializer, name);
  }
  check(definition.value || definition.maker, "ONNX's definition of the op gives no '{0}' here",
        name);
  if (!definition.value)
    fail<ModelError>("'{0}' is an optional output of {1} that is not supported", name,
                     describe(definition.maker));
  return definition.value;
}

void Importer::importUnreadInitializers(const onnx::GraphProto &graph) {
  for (const onnx::TensorProto &initializer : graph.initializer()) {
    try {
      valueOf(initializer.name());
    } catch (const Error &) {
      // The model runs without this initializer, so a damaged or unsupported one is no error.
      continue;
    }
  }
}

//===--- Nodes ------------------------------------------------------------------------------===//

/// "'x' is float32[2], 'y' is float32[3]", on a line of its own.
static std::string describeOperands(const onnx::NodeProto &node, ArrayRef<Value> operands) {
  constexpr size_t maxShown = 8;
  std::vector<std::string> parts;
  for (auto [name, operand] : llvm::zip(node.input(), operands.take_front(maxShown)))
    if (operand)
      parts.push_back(format("'{0}' is {1}", name, typeOf(operand).describe()));
  if (parts.empty())
    return "";
  return "\n  " + llvm::join(parts, ", ") + (operands.size() > maxShown ? ", ..." : "");
}

static void checkLimits(ArrayRef<Dim> shape) {
  check(std::ssize(shape) <= limits::maxRank, "the rank {0} is above the limit of {1}",
        shape.size(), limits::maxRank);
  elementCount(
      llvm::map_to_vector(shape, [](const Dim &dim) { return dim.constant().value_or(1); }));
}

/// Keeps the result's dims short, and makes it a single op if its elements are known as dims.
Value Importer::simplifyResult(Value result) {
  checkLimits(shapeOf(result));
  result = cursor.emit().reshape(result, values.abbreviate(shapeOf(result)));
  // This throws if a coefficient overflows, here where the node can be named.
  product(shapeOf(result));
  // Guards have established that extents are not negative, even where ranges do not show it.
  for (const Dim &extent : shapeOf(result))
    if (!extent.isConstant() && extent.range().low < 0)
      assumptions.know(isAtMost(0, extent));

  if (values.isConstant(result) || result.getLoc() != cursor.origin)
    return result;
  std::optional<Shape> elements = values.dimsOf(result);
  if (!elements)
    return result;
  Extents shape = *constantValues(shapeOf(result));
  if (std::optional<Extents> numbers = constantValues(*elements))
    return cursor.emit().constant(
        castElements(Tensor::of<int64_t>(shape, *numbers), dtypeOf(result)));
  return cursor.emit().cast(cursor.emit().dims(*elements, shape), dtypeOf(result));
}

/// Erases what the current node made, after that op, and did not need in the end.
void Importer::eraseUnusedOps(Operation *after) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*cursor.builder.getBlock()))) {
    if (&op == after)
      break;
    if (op.getNumResults() == 1 && !isFlow(&op) && op.use_empty() && op.getLoc() == cursor.origin)
      values.erase(&op);
  }
}

ImportedNode Importer::listNode(const onnx::NodeProto &proto, NodeAttr node) {
  auto labelsOf = [&](const auto &names) {
    std::vector<std::string> present;
    for (const std::string &name : names)
      if (!name.empty() && definitionOf(name).value)
        present.push_back(definitionOf(name).label);
    return present;
  };
  return {node, labelsOf(proto.input()), labelsOf(proto.output()), cursor.builder.getBlock(),
          &proto};
}

void Importer::checkNode(const onnx::NodeProto &proto, ArrayRef<Value> operands) const {
  check(!isExhausted(), "its loops and branches take more than {0} nodes to settle",
        limits::maxRepeats);
  // A custom op's shape rule takes the place of a schema.
  if (!findImporter(qualifiedOpOf(proto)))
    return;
  checkAgainstSchema(proto, versionFor(proto), llvm::map_to_vector(operands, [&](Value operand) {
                       return operand ? contentsOf(operand).notation : "";
                     }));
}

SmallVector<Value> Importer::emitNode(const onnx::NodeProto &proto, ArrayRef<Value> operands) {
  llvm::SaveAndRestore outer(current, &proto);
  Node node(*this, proto, operands);
  const glassine_custom_op *custom =
      findCustomOp(customOpsOf(cursor.builder.getContext()), proto.domain(), proto.op_type());
  Value first = custom ? importCustomNode(node, proto, *custom)
                       : findImporter(qualifiedOpOf(proto))->import(node);
  node.setOutput(0, first);
  SmallVector<Value> results;
  for (Value result : node.outputs())
    results.push_back(result ? simplifyResult(result) : result);
  return results;
}

void Importer::importDefiningNode(const onnx::NodeProto &proto) {
  check(findImporter(qualifiedOpOf(proto)), "its definition uses {0}, which is not supported",
        proto.op_type());
  SmallVector<Value> operands;
  for (const std::string &input : proto.input())
    operands.push_back(input.empty() ? Value() : valueOf(input));
  checkNode(proto, operands);
  for (auto [output, result] : llvm::zip(proto.output(), emitNode(proto, operands)))
    scopes.back().definitions[output].value = result;
}

void Importer::importNode(const onnx::NodeProto &proto, int index) {
  tick();
  auto site = assumptions.enterSite(std::to_string(index));
  if (isInDefinition)
    return importDefiningNode(proto);
  repeats += !everImported.insert(&proto).second;
  MLIRContext *context = cursor.builder.getContext();
  std::string name = (proto.name().empty() ? scopes.back().prefix : "") + nodeName(proto, index);
  auto self = NodeAttr::get(context, nodeCount++, proto.op_type(), name, modulePath(proto),
                            sourceLine(proto));
  llvm::SaveAndRestore origin(cursor.origin, originOf(self));
  mlir::Block &block = *cursor.builder.getBlock();
  Operation *previous = block.empty() ? nullptr : &block.back();

  SmallVector<Value> operands, results;
  bool isWellFormed = false;
  try {
    for (const std::string &input : proto.input())
      operands.push_back(input.empty() ? Value() : valueOf(input));
    checkNode(proto, operands);
    isWellFormed = true;
    results = emitNode(proto, operands);
  } catch (const Error &error) {
    // These name their node already.
    if (dynamic_cast<const NodeError *>(&error) || dynamic_cast<const InputError *>(&error) ||
        dynamic_cast<const NeedsInputs *>(&error))
      throw;
    std::string message =
        format("{0}: {1}{2}", describe(self), error.what(), describeOperands(proto, operands));
    // An assumption, such as which branch gave the operands their rank, may be the real cause.
    if (isWellFormed && assumptions.hasAssumedShapes())
      throw NeedsInputs(message);
    throw NodeError(message);
  }

  for (auto [output, result] : llvm::zip(proto.output(), results)) {
    if (output.empty())
      continue;
    Definition &definition = scopes.back().definitions[output];
    definition.maker = self;
    definition.value = result;
    if (result)
      this->name(result, definition.label, cursor.origin);
  }
  eraseUnusedOps(previous);
  if (listener.list)
    listed.push_back(listNode(proto, self));
}

//===--- Graphs -----------------------------------------------------------------------------===//

SmallVector<Value> Importer::importGraph(const onnx::GraphProto &graph, const NamedValues &inputs) {
  check(std::ssize(scopes) < limits::maxGraphNesting, "graphs are nested more than {0} deep",
        limits::maxGraphNesting);
  bool isMain = scopes.empty();
  scopes.push_back({{},
                    isMain ? "" : blamedNode(cursor.origin).getName().str() + "/",
                    cursor.builder.getBlock()});
  auto leave = llvm::make_scope_exit([&] { scopes.pop_back(); });
  // A graph with inputs may be imported again with other values, for which its Ifs may differ.
  std::optional<llvm::SaveAndRestore<decltype(guardedIfs)>> outerIfs;
  if (!inputs.empty())
    outerIfs.emplace(guardedIfs, decltype(guardedIfs)());
  declareNames(graph, inputs);
  for (int index : executionOrder(graph))
    importNode(graph.node(index), index);

  SmallVector<Value> outputs;
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.push_back(valueOf(output.name()));
  if (listener.list)
    importUnreadInitializers(graph);
  if (!isMain)
    return outputs;

  for (ImportedNode &node : listed)
    listener.list(std::move(node));
  return outputs;
}

} // namespace glassine
