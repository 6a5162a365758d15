#include "ir/ops/GraphBuilder.h"
#include "ir/ops/OpRoles.h"
#include "ir/ops/Work.h"
#include "plan/Planner.h"

namespace glassine {

/// The model's input that `data` is, if nothing else reads it. A reshape may have renamed its dims,
/// and the runtime checks that it did no more.
static mlir::BlockArgument exclusiveInput(Value data) {
  for (int64_t rank = rankOf(data); data.hasOneUse() && rankOf(data) == rank;) {
    if (auto argument = dyn_cast<mlir::BlockArgument>(data))
      return isa<GraphOp>(argument.getOwner()->getParentOp()) ? argument : nullptr;
    if (!data.getDefiningOp<ReshapeOp>())
      break;
    data = data.getDefiningOp()->getOperand(0);
  }
  return nullptr;
}

bool Planner::isCache(Value result, Value data) {
  return exclusiveInput(data) && !isReference(dtypeOf(data)) &&
         llvm::any_of(result.getUsers(), llvm::IsaPred<ReturnOp>);
}

View Planner::allocateUpdated(Value result, Value data, std::optional<int64_t> axis,
                              ArrayRef<Value> sources) {
  mlir::BlockArgument input = exclusiveInput(data);
  if (!axis || !isCache(result, data))
    return memory.allocate(result, chooseOrder(result, followInputs(result, sources)));
  caches.insert(result);
  decisions.note("cache", result.getLoc(), "may extend '" + nameOf(input) + "' in place");
  return memory.allocateCache(result, memory.find(input).buffer, *axis,
                              /*grows=*/shapeOf(result)[*axis] != shapeOf(input)[*axis]);
}

void Planner::markCopyOfPast(const View &filled) {
  if (cacheAmong(filled.buffer))
    cast<LaunchOp>(steps.getBlock()->back()).setCopiesPast(true);
}

void Planner::planUpdates(ScatterOp scatter, const View &result, Value whole) {
  Location origin = mergeNodes(module.getContext(), scatter.getLoc());
  std::unique_ptr<KernelPlan> plan = chooseKind(scatter, origin);
  KernelBuilder builder = startKernel(origin, mainNodeOf(scatter), onnxOpOf(scatter));
  SmallVector<Value> operands{builder.load(scatter.getData(), result)};
  for (Value operand : scatter->getOperands().drop_front())
    operands.push_back(computePointwise(builder, operand));
  builder.store(builder.clone(scatter, operands), whole, result);
  finishKernel(builder, *plan);
  memory.bind(whole, result);
}

void Planner::planScatter(ScatterOp scatter) {
  Value data = scatter.getData();
  // Another variant may repeat a run, which only updates that replace elements can bear.
  std::optional<int64_t> axis;
  if (const auto *indexed = llvm::find(scatter.getAxes(), -1);
      !scatter.getKind() && indexed != scatter.getAxes().end())
    axis = indexed - scatter.getAxes().begin();
  View result = allocateUpdated(scatter, data, axis, data);
  planCopy(data, memory.find(data), result, scatter.getLoc());
  markCopyOfPast(result);
  planUpdates(scatter, result, scatter);
}

void Planner::planUpdateSlice(UpdateSliceOp update) {
  using enum ScalarFn;
  Value data = update.getData();
  int64_t axis = update.getAxis();
  View result = allocateUpdated(update, data, axis, data);
  Location origin = mergeNodes(module.getContext(), update.getLoc());
  // These ops go before the one that is being planned, so only the two kernels compute them.
  mlir::OpBuilder inGraph(update);
  GraphBuilder emit(inGraph, origin);
  Value zero = emit.scalar(dtypeOf(data), 0);
  Shape before(rankOf(data), Dim(0)), after = before;
  after[axis] = shapeOf(update)[axis] - shapeOf(data)[axis];
  Value isKept = emit.map(Less, {emit.iota(shapeOf(update), axis), update.getKept()});
  Value kept = emit.map(Select, {isKept, emit.pad(data, zero, before, after), zero});

  Shape column(rankOf(data), Dim(1));
  column[axis] = shapeOf(update.getUpdates())[axis];
  Value positions = emit.map(Add, {emit.iota(column, axis), update.getKept()});
  Axes axes = rowMajor(rankOf(data));
  axes[axis] = -1;
  auto scatter = emit.scatter(std::nullopt, kept, update.getUpdates(), positions, axes)
                     .getDefiningOp<ScatterOp>();

  planCopyKernel(origin, [&](KernelBuilder &builder) {
    builder.store(computePointwise(builder, kept), kept, result);
  });
  markCopyOfPast(result);
  planUpdates(scatter, result, update);
}

Value Planner::computePointwise(KernelBuilder &builder, Value value) {
  if (Constant::of(value) || memory.holds(value))
    return loadPointwise(builder, value, {});
  Operation *op = value.getDefiningOp();
  return builder.clone(op, llvm::map_to_vector(op->getOpOperands(), [&](mlir::OpOperand &operand) {
                         return readsPointwise(operand)
                                    ? computePointwise(builder, operand.get())
                                    : builder.load(operand.get(), memory.find(operand.get()));
                       }));
}

} // namespace glassine
