#include "plan/OpRoles.h"
#include "plan/Passes.h"
#include "plan/Planner.h"
#include "support/Error.h"
#include "support/Progress.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

void planKernels(mlir::ModuleOp module, const Target &target, const Decisions &decisions) {
  Planner(module, target, decisions).run();
}

void Planner::run() {
  GraphOp graph = graphOf(module);
  fusion = fuse(graph, decisions);
  for (const FusionGroup &group : fusion.groups)
    groupEndingAt[group.ops.back()] = &group;

  mlir::Block *tensors = graph.getBody();
  mlir::Block *program = steps.createBlock(&graph.getBodyRegion(), graph.getBodyRegion().end());
  for (Value input : tensors->getArguments()) {
    auto type = BufferType::get(module.getContext(), dtypeOf(input));
    memory.bind(input,
                {program->addArgument(type, input.getLoc()), 0, denseStrides(shapeOf(input))});
  }
  planBlock(*tensors);
  planReturn(cast<ReturnOp>(tensors->back()));
  tensors->erase();
}

void Planner::planBlock(mlir::Block &block) {
  for (Operation &op : block) {
    tick();
    if (const FusionGroup *group = groupEndingAt.lookup(&op))
      planGroup(*group);
    else if (isView(&op) && !fusion.widening.contains(&op))
      planView(&op);
    else if (isFlow(&op))
      planFlow(&op);
    else if (auto concat = dyn_cast<ConcatOp>(op))
      planConcat(concat);
    else if (auto scatter = dyn_cast<ScatterOp>(op))
      planScatter(scatter);
    else if (auto read = dyn_cast<ReadDimOp>(op))
      planReadDim(read);
    else if (isa<GuardOp>(op))
      steps.clone(op);
  }
}

/// An identifier that recalls the node: "Conv_layer1_0_conv1" for "/layer1/0/conv1/Conv".
static std::string identifierFor(StringRef op, NodeAttr node) {
  constexpr size_t maxLength = 64;
  StringRef name = node.getName();
  if (!name.consume_back(node.getOp()))
    name.consume_front(node.getOp());
  std::string identifier;
  for (char c : (op.take_front(maxLength) + "_" + name.take_back(maxLength)).str())
    if (llvm::isAlnum(c) || !identifier.ends_with('_'))
      identifier += llvm::isAlnum(c) ? c : '_';
  return StringRef(identifier).trim('_').str();
}

KernelBuilder Planner::startKernel(Location origin, NodeAttr node, StringRef op) {
  // The number makes it unique, and the prefix keeps it from meeting a symbol of the C library.
  std::string name = format("k{0}_{1}", stepCount++, identifierFor(op, node));
  KernelBuilder builder(module, StringRef(name).rtrim('_'), origin, listed);
  decisions.note("kernel", origin, "runs in " + builder.kernel().getSymName());
  builder.kernel().setVectorized(decisions.allow(
      Rewrite::Vectorize, origin, format("uses vectors of {0} bytes", target.vectorBytes)));
  return builder;
}

KernelBuilder Planner::startCopy(Value value, const View &from, const View &to, Location cause) {
  KernelBuilder builder = startKernel(mergeNodes(module.getContext(), cause), blamedNode(cause),
                                      "copy_" + blamedNode(cause).getOp().str());
  builder.store(builder.load(value, from), value, to);
  return builder;
}

View Planner::copied(Value value, ArrayRef<int64_t> order, Location cause) {
  Shape strides = denseStrides(shapeOf(value), order);
  for (View &view : copies[value])
    if (view.buffer.getParentRegion()->isAncestor(steps.getBlock()->getParent()) &&
        sameStrides(shapeOf(value), view.strides, strides))
      return view;
  View from = memory.find(value), to = memory.allocate(value, order);
  startCopy(value, from, to, cause).launch(steps);
  return copies[value].emplace_back(to);
}

void Planner::planView(Operation *op) {
  Value input = op->getOperand(0);
  std::optional<View> view = viewThrough(op, memory.find(input));
  if (!view)
    view = viewThrough(op, copied(input, rowMajor(input), op->getLoc()));
  if (!view)
    fail<InternalError>("cannot reshape the dense {0}", typeOf(input).describe());
  memory.bind(op->getResult(0), *view);
}

void Planner::planConcat(ConcatOp concat) {
  SmallVector<Value> inputs = concat.getInputs();
  View whole = memory.allocate(concat, chooseOrder(concat, followInputs(concat, inputs)));
  View part = whole;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    KernelBuilder builder = startCopy(input, memory.find(input), part, concat.getLoc());
    if (position + 1 == inputs.size())
      builder.completes(concat, whole);
    builder.launch(steps);
    part.offset += shapeOf(input)[concat.getAxis()] * whole.strides[concat.getAxis()];
  }
  memory.bind(concat, whole);
}

void Planner::planScatter(ScatterOp scatter) {
  Value data = scatter.getData();
  View result = memory.allocate(scatter, chooseOrder(scatter, followInputs(scatter, data)));
  startCopy(data, memory.find(data), result, scatter.getLoc()).launch(steps);

  NodeAttr node = blamedNode(scatter.getLoc());
  KernelBuilder builder =
      startKernel(mergeNodes(module.getContext(), scatter.getLoc()), node, node.getOp());
  SmallVector<Value> operands{builder.load(data, result)};
  for (mlir::OpOperand &operand : scatter->getOpOperands().drop_front())
    operands.push_back(bringIn(builder, operand, {}));
  builder.store(builder.clone(scatter, operands), scatter, result);
  builder.launch(steps);
  memory.bind(scatter, result);
}

void Planner::planReadDim(ReadDimOp read) {
  View view = memory.find(read.getSource());
  Dim rest = read.getElement();
  for (auto [extent, stride] : llvm::reverse(llvm::zip(shapeOf(read.getSource()), view.strides))) {
    view.offset += floorMod(rest, extent) * stride;
    rest = floorDiv(rest, extent);
  }
  ReadDimOp::create(steps, read.getLoc(), view.buffer, view.offset, read.getSymbol());
}

void Planner::planReturn(ReturnOp terminator) {
  llvm::SetVector<Value> outputs;
  // A value has a node for each output that it is, so only its first copy lists them all.
  llvm::DenseMap<Value, Location> laterCauses;
  for (Value value : terminator.getValues()) {
    // The kernel that makes an output writes straight into the caller's memory, if it can.
    ArrayRef<Dim> shape = shapeOf(value);
    View view = memory.find(value);
    auto alloc = view.buffer.getDefiningOp<AllocOp>();
    if (alloc && alloc.getCount() == product(shape) && view.offset == 0 &&
        sameStrides(shape, view.strides, denseStrides(shape)) && outputs.insert(alloc))
      continue;
    View output = memory.allocate(value, rowMajor(value));
    auto [cause, isFirst] = laterCauses.try_emplace(value, value.getLoc());
    startCopy(value, view, output, cause->second).launch(steps);
    if (isFirst && nodesOf(value.getLoc()).size() > 1)
      cause->second = originOf(blamedNode(value.getLoc()));
    outputs.insert(output.buffer);
  }
  ReturnOp::create(steps, terminator.getLoc(), outputs.getArrayRef());
}

} // namespace glassine
