#include "plan/KernelBody.h"
#include "plan/KernelPlan.h"
#include "plan/Nests.h"

namespace glassine {

namespace {
class ScanPlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    auto scan = cast<ScanOp>(form.anchor);
    Axes order = resultOrderIn(kernel);
    // Lanes take neighbouring rows, so a scan along the innermost axis has no use for them.
    int64_t lanes = order.back() == scan.getAxis() ? 1 : lanesOf(dtypeOf(scan));
    llvm::erase(order, scan.getAxis());
    NestAttr nest = chooseNest(kernel, form.shape, order, lanes);
    Dim cycles = form.shape[scan.getAxis()] * pointwiseCycles(kernel);
    int64_t piece = choosePiece(cycles);
    return ScanSchedule::get(context(), nest, piece, chooseGrain(nest, form.shape, piece, cycles));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planScan(const KernelRequest &request) {
  return request.has<ScanOp>() ? std::make_unique<ScanPlan>(request) : nullptr;
}

} // namespace glassine
