#include "ir/ops/OpRoles.h"
#include "plan/KernelBody.h"
#include "plan/KernelPlan.h"
#include "plan/Nests.h"
#include "support/Error.h"

namespace glassine {

namespace {
class ScalarPlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    if (form.has<ScatterOp>()) {
      NestAttr nest = rowMajorNest(context(), form.shape, 1);
      return ScalarSchedule::get(context(), nest, 0, {}, grainOfOneTask(nest, form.shape));
    }
    Axes row = rowAxesOf(form.anchor);
    NestAttr nest = rowMajorNest(context(), form.shape, 1);
    if (!form.anchor) {
      nest = chooseNest(kernel, form.shape, resultOrderIn(kernel), 1);
    } else if (isRowwise(form.anchor)) {
      Axes order = inputOrderIn(kernel, form.shape);
      nest = chooseNest(kernel, form.shape, inOrder(order, otherAxes(order.size(), row)), 1);
      if (!isFloatProduct(form.anchor))
        row = inOrder(order, row);
    }
    Dim cycles = product(permute(form.shape, row)) * termsOf(form.anchor) + pointwiseCycles(kernel);
    int64_t piece = choosePiece(cycles);
    return ScalarSchedule::get(context(), nest, piece, row,
                               chooseGrain(nest, form.shape, piece, cycles));
  }

private:
  /// How many products or taps go into each element.
  static Dim termsOf(Operation *anchor) {
    WindowAttr window = anchor ? windowOf(anchor) : nullptr;
    return (window ? elementCount(window.getSize()) : 1) *
           (llvm::isa_and_present<MatMulOp, BlockMatMulOp, ConvOp>(anchor) ? depthOf(anchor) : 1);
  }
};
} // namespace

std::unique_ptr<KernelPlan> planScalar(const KernelRequest &request) {
  if (request.decisions.allow(Rewrite::Vectorize, request.origin,
                              format("uses vectors of {0} bytes", request.target.vectorBytes)))
    return nullptr;
  return std::make_unique<ScalarPlan>(request);
}

} // namespace glassine
