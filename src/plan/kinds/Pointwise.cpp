#include "plan/KernelBody.h"
#include "plan/KernelPlan.h"
#include "plan/Nests.h"

namespace glassine {

/// A transposing loop touches a cache line for each element, and wants it again for the next row.
/// The lines of a strip stay in the cache meanwhile, even if they all fall into one of its sets.
/// Short rows gain less from that than they lose by being stored in parts.
constexpr int64_t stripElements = 16, maxUncutRow = 128;

/// Whether some operand has its neighbouring elements along an axis of the outer loop.
static bool transposes(KernelOp kernel, ArrayRef<Dim> shape, NestAttr nest) {
  return llvm::any_of(pointwiseStrides(kernel, shape.size()), [&](const Shape &strides) {
    return spansShape(shape, strides) &&
           llvm::is_contained(nest.getOuter(), memoryOrder(shape, strides).back());
  });
}

namespace {
class PointwisePlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    // The loops follow the result through memory: scattered stores cost more than scattered loads.
    DType dtype = dtypeOf(tensorOf(&kernel.getBody()->back()));
    NestAttr nest = chooseNest(kernel, form.shape, resultOrderIn(kernel), lanesOf(dtype));
    bool strips = !provablyAtMost(innerCount(nest, form.shape), maxUncutRow) &&
                  transposes(kernel, form.shape, nest);
    int64_t cycles = pointwiseCycles(kernel);
    int64_t piece =
        strips ? llvm::divideCeilSigned(stripElements, nest.getLanes()) : choosePiece(cycles);
    return PointwiseSchedule::get(context(), nest, piece, strips,
                                  chooseGrain(nest, form.shape, piece, cycles));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planPointwise(const KernelRequest &request) {
  return !request.anchor ? std::make_unique<PointwisePlan>(request) : nullptr;
}

} // namespace glassine
