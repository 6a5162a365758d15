#include "plan/KernelPlan.h"
#include "plan/Nests.h"

namespace glassine {

namespace {
class ScatterPlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  Schedule schedule(KernelOp, const KernelForm &form) const override {
    auto scatter = cast<ScatterOp>(form.anchor);
    // Lanes must reach different elements, as they do along an axis that no index depends on.
    bool hasRows =
        !form.shape.empty() && llvm::is_contained(scatter.getAxes(), std::ssize(form.shape) - 1) &&
        llvm::all_of(scatter.getIndices(),
                     [](Value index) { return rankOf(index) == 0 || shapeOf(index).back() == 1; });
    NestAttr nest = rowMajorNest(context(), form.shape, hasRows ? lanesOf(dtypeOf(scatter)) : 1);
    return ScatterSchedule::get(context(), nest, grainOfOneTask(nest, form.shape));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planScatter(const KernelRequest &request) {
  return request.has<ScatterOp>() ? std::make_unique<ScatterPlan>(request) : nullptr;
}

} // namespace glassine
