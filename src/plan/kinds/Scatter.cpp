#include "ir/ops/OpRoles.h"
#include "plan/KernelPlan.h"
#include "plan/Nests.h"

namespace glassine {

namespace {
class ScatterPlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  Schedule schedule(KernelOp, const KernelForm &form) const override {
    auto scatter = cast<ScatterOp>(form.anchor);
    NestAttr nest =
        rowMajorNest(context(), form.shape, scattersRows(scatter) ? lanesOf(dtypeOf(scatter)) : 1);
    return ScatterSchedule::get(context(), nest, grainOfOneTask(nest, form.shape));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planScatter(const KernelRequest &request) {
  return request.has<ScatterOp>() ? std::make_unique<ScatterPlan>(request) : nullptr;
}

} // namespace glassine
