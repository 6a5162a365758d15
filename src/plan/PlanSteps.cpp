#include "ir/ops/OpRoles.h"
#include "ir/ops/Work.h"
#include "plan/Passes.h"
#include "plan/Planner.h"
#include "support/Error.h"
#include "support/Progress.h"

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
    else if (isView(&op) && !fusion.dequantizing.contains(&op))
      planView(&op);
    else if (isFlow(&op))
      planFlow(&op);
    else if (auto concat = dyn_cast<ConcatOp>(op))
      planConcat(concat);
    else if (auto scatter = dyn_cast<ScatterOp>(op))
      planScatter(scatter);
    else if (auto update = dyn_cast<UpdateSliceOp>(op))
      planUpdateSlice(update);
    else if (auto read = dyn_cast<ReadDimOp>(op))
      planReadDim(read);
    else if (isa<GuardOp>(op))
      steps.clone(op);
  }
}

void Planner::planCopyKernel(Location cause, llvm::function_ref<void(KernelBuilder &)> fill) {
  Location origin = mergeNodes(module.getContext(), cause);
  std::unique_ptr<KernelPlan> plan = chooseKind(nullptr, origin);
  NodeAttr node = blamedNode(cause);
  KernelBuilder builder = startKernel(origin, node, "copy_" + node.getOp().str());
  fill(builder);
  finishKernel(builder, *plan);
}

void Planner::planCopy(Value value, const View &from, const View &to, Location cause) {
  planCopyKernel(
      cause, [&](KernelBuilder &builder) { builder.store(builder.load(value, from), value, to); });
}

View Planner::copied(Value value, ArrayRef<int64_t> order, Location cause) {
  Shape strides = denseStrides(shapeOf(value), order);
  for (View &view : copies[value])
    if (view.buffer.getParentRegion()->isAncestor(steps.getBlock()->getParent()) &&
        sameStrides(shapeOf(value), view.strides, strides))
      return view;
  View from = memory.find(value), to = memory.allocate(value, order);
  planCopy(value, from, to, cause);
  return copies[value].emplace_back(to);
}

std::optional<View> Planner::copiedChannelsLast(ReshapeOp reshape) {
  Value input = reshape.getInput();
  Axes order = channelsLast(rankOf(reshape));
  std::optional<Shape> strides =
      reshapedStrides(shapeOf(reshape), denseStrides(shapeOf(reshape), order), shapeOf(input));
  if (!strides || chooseOrder(reshape, order) != order)
    return std::nullopt;
  View result = memory.allocate(reshape, order);
  planCopy(input, memory.find(input), {result.buffer, 0, *strides}, reshape.getLoc());
  return result;
}

void Planner::planView(Operation *op) {
  Value input = op->getOperand(0);
  std::optional<View> view = viewThrough(op, memory.find(input));
  if (!view && suitsChannelsLast(cast<ReshapeOp>(op), memory.find(input)))
    view = copiedChannelsLast(cast<ReshapeOp>(op));
  if (!view)
    view = viewThrough(op, copied(input, rowMajor(rankOf(input)), op->getLoc()));
  if (!view)
    fail<InternalError>("cannot reshape the dense {0}", typeOf(input).describe());
  memory.bind(op->getResult(0), *view);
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
    bool isWhole = alloc && alloc.getPast()
                       ? caches.contains(value)
                       : alloc && alloc.getCount() == product(shape) && view.offset == 0 &&
                             sameStrides(shape, view.strides, denseStrides(shape));
    if (isWhole && outputs.insert(alloc))
      continue;
    View output = memory.allocate(value, rowMajor(rankOf(value)));
    auto [cause, isFirst] = laterCauses.try_emplace(value, value.getLoc());
    planCopy(value, view, output, cause->second);
    if (isFirst && nodesOf(value.getLoc()).size() > 1)
      cause->second = originOf(blamedNode(value.getLoc()));
    outputs.insert(output.buffer);
  }
  ReturnOp::create(steps, terminator.getLoc(), outputs.getArrayRef());
}

} // namespace glassine
