#include "ir/ops/OpRoles.h"
#include "plan/Nests.h"
#include "plan/Tiles.h"

namespace glassine {

/// The most vectors of sums that a single query keeps in registers.
constexpr int64_t maxRowVectors = 8;

namespace {
class AttentionPlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  std::optional<Axes> resultOrder(Value result) const override { return rowMajor(rankOf(result)); }

  Schedule schedule(KernelOp, const KernelForm &form) const override {
    auto attention = cast<AttentionOp>(form.anchor);
    const Target &target = request.target;
    // The vectors hold queries, and are few so that short sequences fill them.
    Tile tile{target.vectorRegisters >= 32 ? 8 : 6, 2};
    int64_t lanes = lanesOf(widened(dtypeOf(attention)));
    noteTile(request, tile, lanes);
    Dim depth = depthOf(attention), keys = shapeOf(attention.getKeys()).back();
    Dim queries = form.shape.end()[-2], columns = form.shape.back();
    int64_t rowVectors = maxRowVectors;
    while (rowVectors > 1 && !divideExactly(columns, rowVectors * lanes))
      --rowVectors;
    return AttentionSchedule::get(
        context(), tile, lanes, chooseUnrolling(depth, tile, target),
        chooseUnrolling(keys, tile, target), rowVectors,
        chooseGrain(keys * (depth + columns) * min(queries, tile.vectors)));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planAttention(const KernelRequest &request) {
  return request.has<AttentionOp>() ? std::make_unique<AttentionPlan>(request) : nullptr;
}

} // namespace glassine
