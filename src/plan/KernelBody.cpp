#include "plan/KernelBody.h"

#include "ir/ScalarFn.h"
#include "ir/ops/OpRoles.h"
#include "plan/Layouts.h"
#include "target/Costs.h"

namespace glassine {

Shape unitStride(size_t rank, int64_t axis) {
  Shape strides(rank, Dim(0));
  strides[axis] = 1;
  return strides;
}

Shape carriedStrides(Operation *op, ArrayRef<int64_t> axes, size_t rank) {
  Shape strides(rank, Dim(0));
  for (auto [axis, stride] :
       llvm::zip(axes, layoutOf(op->getOperand(0).getDefiningOp()).getStrides()))
    if (axis >= 0)
      strides[axis] += stride;
  return strides;
}

Axes paddedAxes(PadOp pad) {
  Axes axes = axisRange(0, rankOf(pad));
  llvm::erase_if(axes, [&](int64_t axis) {
    return provablyAtMost(pad.getBefore()[axis], 0) && provablyAtMost(pad.getAfter()[axis], 0);
  });
  return axes;
}

SmallVector<Shape> pointwiseStrides(KernelOp kernel, size_t rank) {
  SmallVector<Shape> all;
  for (Operation &op : *kernel.getBody()) {
    if (isa<StoreOp>(op) ||
        (isa<LoadOp>(op) && (llvm::any_of(op.getUses(), readsPointwise) ||
                             llvm::any_of(op.getUsers(), llvm::IsaPred<StoreOp>))))
      all.push_back(stridesOf(&op, rank));
    if (isa<DimsOp>(op) || !checksOf(&op).empty())
      all.push_back(denseStrides(shapeOf(op.getResult(0))));
    if (auto iota = dyn_cast<IotaOp>(op))
      all.push_back(unitStride(rank, iota.getAxis()));
    if (auto gather = dyn_cast<GatherOp>(op))
      all.push_back(carriedStrides(gather, gather.getAxes(), rankOf(gather)));
    if (auto pad = dyn_cast<PadOp>(op)) {
      all.push_back(stridesOf(pad.getInput().getDefiningOp(), rank));
      for (int64_t axis : paddedAxes(pad))
        all.push_back(unitStride(rank, axis));
    }
  }
  return all;
}

ArrayRef<int64_t> nestedTail(KernelOp kernel, ArrayRef<Dim> shape, ArrayRef<int64_t> order) {
  SmallVector<Shape> accesses = pointwiseStrides(kernel, shape.size());
  auto isNested = [&](ArrayRef<int64_t> axes) {
    return llvm::all_of(accesses, [&](const Shape &strides) {
      return mergedStride(shape, strides, axes).has_value();
    });
  };
  size_t split = order.size();
  while (split > 0 && isNested(order.drop_front(split - 1)))
    --split;
  return order.drop_front(split);
}

bool liesAcross(LoadOp load, ArrayRef<Dim> shape, ArrayRef<int64_t> axes) {
  return llvm::all_of(load->getUses(),
                      [](mlir::OpOperand &use) {
                        return readsPointwise(use) || isa<StoreOp>(use.getOwner());
                      }) &&
         mergedStride(shape, stridesOf(load, shape.size()), axes) == Dim(1);
}

/// Whether the op helps to dequantise the weights. The planner copies those ops as a tree, so each
/// has one use.
static bool leadsToWeights(Operation *op) {
  for (; op->hasOneUse(); op = *op->user_begin())
    if (isWeights(*op->use_begin()))
      return true;
  return false;
}

int64_t pointwiseCycles(KernelOp kernel) {
  int64_t cycles = 0;
  for (Operation &op : *kernel.getBody()) {
    if (leadsToWeights(&op))
      continue;
    auto map = dyn_cast<MapOp>(op);
    bool isLong =
        isa<GatherOp, PadOp>(op) || (map && isExpensive(map.getFn())) || !checksOf(&op).empty();
    if (isa<QuantizeOp, DequantizeOp>(op))
      cycles += costs::conversionCycles;
    cycles += isLong ? costs::expensiveOpCycles : isa<ConstantOp>(op) || isAnchor(&op) ? 0 : 1;
  }
  return cycles;
}

Axes resultOrderIn(KernelOp kernel) {
  StoreOp last = llvm::to_vector(kernel.getOps<StoreOp>()).back();
  return memoryOrder(shapeOf(last.getValue()), last.getLayout().getStrides());
}

Axes inputOrderIn(KernelOp kernel, ArrayRef<Dim> shape) {
  for (LoadOp load : kernel.getOps<LoadOp>())
    if (shapeOf(load) == shape && llvm::any_of(load->getUses(), readsPointwise) &&
        spansShape(shape, stridesOf(load, shape.size())))
      return memoryOrder(shape, stridesOf(load, shape.size()));
  return axisRange(0, std::ssize(shape));
}

bool isFloatProduct(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  return reduce && reduce.getKind() == Reduction::Product && isFloat(dtypeOf(reduce));
}

} // namespace glassine
