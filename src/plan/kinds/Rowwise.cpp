#include "ir/ops/OpRoles.h"
#include "plan/KernelBody.h"
#include "plan/KernelPlan.h"
#include "plan/Nests.h"
#include "target/Costs.h"

namespace glassine {

/// Rows whose elements are neighbours are swept together. With a single vector of them, each step
/// would wait for the last one's sum, and use only part of the cache line that it fetches.
constexpr int64_t vectorsOfRows = 4, maxRowsAtOnce = 32;

/// A long row goes two vectors at a time, for the same reason, if it may have this many.
constexpr int64_t vectorsOfLongRow = 8;

namespace {
class RowwisePlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  /// Vectors run along the innermost axis in memory: within a row if that axis is part of the rows,
  /// and otherwise across as many rows as there are lanes.
  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    Axes axes = rowAxesOf(form.anchor), order = inputOrderIn(kernel, form.shape);
    bool isOrdered = isFloatProduct(form.anchor);
    int64_t lanes = lanesOf(isOrdered ? DType::F64 : dtypeOf(form.anchor->getResult(0)));
    bool alongRow = !order.empty() && llvm::is_contained(axes, order.back());
    NestAttr rows = chooseNest(kernel, form.shape, inOrder(order, otherAxes(order.size(), axes)),
                               alongRow ? 1 : std::min(vectorsOfRows * lanes, maxRowsAtOnce));
    NestAttr row = chooseNest(kernel, form.shape, isOrdered ? axes : inOrder(order, axes),
                              alongRow && !isOrdered ? lanes : 1);
    if (row.getLanes() == lanes &&
        !provablyAtMost(innerCount(row, form.shape), vectorsOfLongRow * lanes - 1))
      row = NestAttr::get(context(), row.getOuter(), row.getInner(), 2 * lanes);
    int64_t ownCycles = form.has<SoftmaxOp>() ? costs::expensiveOpCycles : 4;
    Dim cycles = vectorCount(row, form.shape) * (ownCycles + pointwiseCycles(kernel)) +
                 costs::expensiveOpCycles;
    int64_t piece = choosePiece(cycles);
    return RowwiseSchedule::get(context(), rows, piece, row,
                                chooseGrain(rows, form.shape, piece, cycles));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planRowwise(const KernelRequest &request) {
  return request.has<ReduceOp, SoftmaxOp, NormOp>() ? std::make_unique<RowwisePlan>(request)
                                                    : nullptr;
}

} // namespace glassine
