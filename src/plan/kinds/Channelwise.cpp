#include "ir/ops/OpRoles.h"
#include "plan/KernelBody.h"
#include "plan/KernelPlan.h"
#include "plan/Nests.h"
#include "target/Costs.h"

namespace glassine {

/// The most taps that become straight-line code, in all and along the last axis.
constexpr int64_t maxUnrolledTaps = 9, maxUnrolledColumns = 7;

/// How many of a line's `outputs` to compute together. Neighbours share inputs and weights.
static int64_t choosePixels(const Dim &outputs, int64_t sumCycles, int64_t epilogueCycles) {
  constexpr int64_t usual = 4, most = 8;
  // Eight sums keep the multipliers busy, which matters where a pixel has many terms.
  bool isMostlySums = sumCycles > std::max(maxUnrolledTaps, epilogueCycles);
  if (!outputs.isConstant() || (epilogueCycles > costs::expensiveOpCycles && !isMostlySums))
    return std::clamp<int64_t>(outputs.range().high, 1, isMostlySums ? most : usual);
  // A tile costs about two pixels more than it makes, for its weights and its edges.
  auto cost = [&](int64_t pixels) { return *ceilDiv(outputs, pixels).constant() * (pixels + 2); };
  int64_t best = 1;
  for (int64_t pixels = 2; pixels <= most; ++pixels)
    if (cost(pixels) < cost(best))
      best = pixels;
  return best;
}

namespace {
class ChannelwisePlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  std::optional<Axes> resultOrder(Value result) const override {
    return channelsLast(rankOf(result));
  }
  bool wantsChannelsLast() const override { return true; }

  Value loadWeights(KernelBuilder &builder, Value weights) override {
    return builder.load(weights, request.memory.find(weights, withInnermost(rankOf(weights), 0)));
  }

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    ArrayRef<int64_t> window = windowOf(form.anchor).getSize();
    GroupSizes group = groupSizesOf(form.anchor);
    int64_t lanes = std::max(lanesOf(dtypeOf(form.anchor->getResult(0))), group.outputs);
    int64_t terms = elementCount(window) * group.inputs, epilogue = pointwiseCycles(kernel);
    int64_t pixels = choosePixels(form.shape.back(), terms, epilogue);
    return ChannelwiseSchedule::get(
        context(), lanes, pixels, window.back() <= maxUnrolledColumns ? window.back() : 1,
        /*unrolled=*/terms <= maxUnrolledTaps,
        // A small window keeps memory busy without help.
        /*stream=*/terms > maxUnrolledTaps && mayOutgrowCache(form.shape, request.target),
        chooseGrain(ceilDiv(form.shape[1], lanes) * pixels * (terms + epilogue)));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planChannelwise(const KernelRequest &request) {
  return request.anchor && (isChannelwise(request.anchor) || hasSmallGroups(request.anchor))
             ? std::make_unique<ChannelwisePlan>(request)
             : nullptr;
}

} // namespace glassine
