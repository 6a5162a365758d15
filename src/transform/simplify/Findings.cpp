#include "transform/simplify/Findings.h"

#include "import/model/NodeOrder.h"
#include "import/model/Protos.h"
#include "passes/Matching.h"

namespace glassine {

using Nodes = std::vector<const onnx::NodeProto *>;

static llvm::StringMap<Value> valuesByName(GraphOp graph) {
  llvm::StringMap<Value> values;
  auto add = [&](mlir::ValueRange defined) {
    for (Value value : defined)
      for (StringRef name : namesOf(value.getLoc()))
        values[name] = value;
  };
  add(graph.getBody()->getArguments());
  for (Operation &op : *graph.getBody())
    if (!isFlow(&op))
      add(op.getResults());
  return values;
}

using Symbols = std::set<Dim, Dim::Less>;

static Symbols symbolsOf(ArrayRef<Dim> dims) {
  Symbols symbols;
  for (const Dim &dim : dims)
    dim.forEachSymbol([&](const Dim &symbol) { symbols.insert(symbol); });
  return symbols;
}

/// The symbols of unrelated dims that a broadcast takes to be equal, though either may be 1.
static Symbols guessedSymbols(GraphOp graph) {
  Symbols guessed;
  for (GuardOp guard : graph.getOps<GuardOp>()) {
    Symbols lhs = symbolsOf(guard.getLhs()), rhs = symbolsOf(guard.getRhs());
    if (guard.getReason().ends_with("do not broadcast") && !lhs.empty() && !rhs.empty() &&
        lhs != rhs) {
      guessed.merge(lhs);
      guessed.merge(rhs);
    }
  }
  return guessed;
}

/// The tensors that depend on a guess, such as the branch that a symbolic dim chooses or the size
/// of a broadcast. A compiled model guards the guess and has variants; an ONNX file cannot.
static llvm::StringSet<> guessedTensors(GraphOp graph, const Nodes &nodes) {
  auto decidesStructure = [](StringRef op) {
    return op == "If" || op == "Loop" || op == "Scan" || op == "Squeeze";
  };
  bool guessesStructure = llvm::any_of(graph.getOps<GuardOp>(), [&](GuardOp guard) {
    return decidesStructure(blamedNode(guard.getLoc()).getOp());
  });
  Symbols symbols = guessedSymbols(graph);
  llvm::StringMap<Value> values = valuesByName(graph);
  auto hasGuessedDim = [&](StringRef name) {
    Value value = values.lookup(name);
    return value && llvm::any_of(symbolsOf(shapeOf(value)),
                                 [&](const Dim &symbol) { return symbols.contains(symbol); });
  };
  llvm::StringSet<> guessed;
  for (const onnx::NodeProto *node : nodes) {
    SmallVector<StringRef> read = namesRead(*node);
    if ((guessesStructure && decidesStructure(qualifiedOpOf(*node))) ||
        (read.size() > 1 && llvm::any_of(node->output(), hasGuessedDim)) ||
        llvm::any_of(read, [&](StringRef name) { return guessed.contains(name); }))
      for (StringRef output : node->output())
        if (!output.empty())
          guessed.insert(output);
  }
  return guessed;
}

/// A constant Reshape target, with 0 and -1, that means the same as the computed `target`, if there
/// is one.
static std::optional<Extents> constantTarget(ArrayRef<Dim> from, ArrayRef<Dim> to, DimsOp target) {
  Extents shape;
  for (auto [axis, dim] : llvm::enumerate(to)) {
    if (dim == 0)
      return std::nullopt;
    shape.push_back(dim.constant().value_or(axis < from.size() && from[axis] == dim ? 0 : -1));
  }
  // Beside a copied dim that turns out to be 0, a -1 is ambiguous where the original was not.
  int64_t allowed =
      !llvm::is_contained(shape, 0) || llvm::is_contained(target.getValues(), Dim(-1));
  return llvm::count(shape, -1) <= allowed ? std::optional(shape) : std::nullopt;
}

/// Whether only convolutions read the value. Such weights stay anyway, and a second use would stop
/// a BatchNormalization from being folded into them.
static bool isOnlyConvolved(Value value) {
  return value.hasOneUse() && isa<ConvOp>(*value.user_begin());
}

/// Keeps values from being optimised away, by making them outputs. These are the constants that the
/// remaining ONNX nodes read, such as axes, for which the graph has no other use, and each
/// BatchNormalization's result, which the passes would merge with a Mul or an Add after it.
static void keepAsOutputs(GraphOp graph, const Nodes &nodes, const llvm::StringMap<Value> &values) {
  llvm::DenseSet<Value> constant;
  auto isConstant = [&](Value value) { return constant.contains(value); };
  for (Operation &op : *graph.getBody())
    if (op.getNumResults() == 1 && !isa<DimsOp>(op) && !isFlow(&op) &&
        constantValues(shapeOf(op.getResult(0))) && llvm::all_of(op.getOperands(), isConstant))
      constant.insert(op.getResult(0));

  Operation *terminator = graph.getBody()->getTerminator();
  SmallVector<Attribute> ports(graph.getOutputs().getValue());
  llvm::SetVector<Value> kept;
  auto keep = [&](StringRef name, Value value) {
    if (kept.insert(value))
      ports.push_back(PortAttr::get(graph.getContext(), name, typeOf(value), ""));
  };
  for (const onnx::NodeProto *node : nodes) {
    if (llvm::all_of(node->output(), [&](StringRef n) { return isConstant(values.lookup(n)); }))
      continue;
    for (StringRef name : namesRead(*node))
      if (Value value = values.lookup(name); isConstant(value) && !isOnlyConvolved(value))
        keep(name, value);
    if (qualifiedOpOf(*node) == "BatchNormalization" && values.contains(node->output(0)))
      keep(node->output(0), values.at(node->output(0)));
  }
  terminator->insertOperands(terminator->getNumOperands(), kept.getArrayRef());
  graph.setOutputsAttr(mlir::ArrayAttr::get(graph.getContext(), ports));
}

static std::optional<Findings::Convolution> foldedConvolution(Value normalized) {
  MapOp sum = normalized ? matchMap(normalized, ScalarFn::Add) : nullptr;
  auto conv = sum ? sum.getInputs()[0].getDefiningOp<ConvOp>() : nullptr;
  if (!conv)
    return std::nullopt;
  std::optional<Constant> weights = Constant::of(conv.getWeights());
  std::optional<Constant> bias = Constant::of(sum.getInputs()[1]);
  if (!weights || !bias)
    return std::nullopt;
  return Findings::Convolution{*weights, bias->reshape(bias->size())};
}

/// The float constants that come from a DequantizeLinear, and the convolutions with those. Folding
/// them would make a quantised model larger, and take its integer products away.
static llvm::StringSet<> dequantizedTensors(const Nodes &nodes,
                                            const llvm::StringMap<Constant> &constants) {
  llvm::StringSet<> found;
  for (const onnx::NodeProto *node : nodes) {
    if (qualifiedOpOf(*node) != "DequantizeLinear" &&
        llvm::none_of(namesRead(*node), [&](StringRef name) {
          return found.contains(name) && constants.contains(name);
        }))
      continue;
    for (StringRef output : node->output())
      if (auto constant = constants.find(output); constant == constants.end()
                                                      ? qualifiedOpOf(*node) == "Conv"
                                                      : isFloat(constant->second.dtype()))
        found.insert(output);
  }
  return found;
}

Findings::Findings(Compilation &compilation, const Model &model) {
  compilation.import(model);
  GraphOp graph = compilation.graph();
  Nodes nodes;
  for (int index : executionOrder(model.proto().graph()))
    nodes.push_back(&model.proto().graph().node(index));
  llvm::StringSet<> guessed = guessedTensors(graph, nodes);
  auto trustedValues = [&] {
    llvm::StringMap<Value> values = valuesByName(graph);
    for (StringRef name : guessed.keys())
      values.erase(name);
    return values;
  };

  llvm::StringMap<Value> values = trustedValues();
  for (const onnx::NodeProto *node : nodes) {
    if (qualifiedOpOf(*node) != "Reshape" || !values.contains(node->output(0)))
      continue;
    if (auto target = values.at(node->input(1)).getDefiningOp<DimsOp>())
      if (auto shape = constantTarget(shapeOf(values.at(node->input(0))),
                                      shapeOf(values.at(node->output(0))), target))
        reshapes[node->output(0)] = *shape;
  }

  keepAsOutputs(graph, nodes, values);
  for (StringRef pass : {"fold-constants", "simplify", "eliminate-common-subexpressions"})
    compilation.run(passNamed(pass));
  values = trustedValues();
  llvm::DenseMap<Value, StringRef> firstNames;
  auto record = [&](StringRef name) {
    Value value = values.lookup(name);
    if (!value)
      return;
    if (std::optional<Constant> constant = Constant::of(value))
      constants.try_emplace(name, *constant);
    if (StringRef first = firstNames.try_emplace(value, name).first->second; first != name)
      originals[name] = first;
  };
  for (const onnx::ValueInfoProto &input : model.proto().graph().input())
    record(input.name());
  for (const onnx::TensorProto &initializer : model.proto().graph().initializer())
    record(initializer.name());
  for (const onnx::NodeProto *node : nodes)
    llvm::for_each(node->output(), record);
  llvm::StringSet<> dequantized = dequantizedTensors(nodes, constants);
  for (StringRef name : dequantized.keys())
    constants.erase(name);

  compilation.run(passNamed("fold-batch-norm"));
  values = trustedValues();
  for (const onnx::NodeProto *node : nodes)
    if (qualifiedOpOf(*node) == "BatchNormalization" && !dequantized.contains(node->input(0)))
      if (auto folded = foldedConvolution(values.lookup(node->output(0))))
        convolutions.try_emplace(node->output(0), *folded);
}

} // namespace glassine
