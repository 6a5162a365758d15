#include "plan/kinds/Attention.h"

#include "ir/ops/OpRoles.h"
#include "plan/Nests.h"
#include "plan/Tiles.h"

namespace glassine {

/// The most vectors of sums that a row keeps in registers, and the most rows in a tile.
constexpr int64_t maxRowVectors = 8, maxTileRows = 4;
/// Few queries split their keys into spans of at most this many, unless that makes too many spans.
/// Shorter spans even out threads better, and have more partial sums to add up.
constexpr int64_t keysPerSpan = 256, maxSpans = 64;

Dim headsPerGroup(AttentionOp attention) {
  int64_t rank = rankOf(attention);
  auto isShared = [&](Value operand) {
    auto load = operand.getDefiningOp<LoadOp>();
    return load ? stridesOf(load, rank)[rank - 3] == 0 : Constant::of(operand).has_value();
  };
  // What decodes the keys and values may differ by head too.
  auto decodesAlike = [&](mlir::Region &region) {
    return llvm::all_of(llvm::zip(region.getArguments().drop_front(), attention.getExtras()),
                        [&](auto pair) {
                          auto [argument, extra] = pair;
                          return argument.use_empty() || isShared(extra);
                        });
  };
  return rank > 2 && isShared(attention.getKeys()) && isShared(attention.getValues()) &&
                 decodesAlike(attention.getDecodeKeys()) &&
                 decodesAlike(attention.getDecodeValues())
             ? shapeOf(attention)[rank - 3]
             : 1;
}

/// The tile for few queries. Its rows divide the heads of a group as evenly as they can.
static Tile chooseRowTile(int64_t heads, const Dim &columns, int64_t lanes, const Target &target) {
  int64_t rows = llvm::divideCeilSigned(heads, llvm::divideCeilSigned(heads, maxTileRows));
  int64_t vectors = maxRowVectors;
  while (vectors > 1 && (!divideExactly(columns, vectors * lanes) ||
                         (rows + 1) * vectors + 1 > target.vectorRegisters))
    --vectors;
  return {rows, vectors};
}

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
    int64_t heads = std::max<int64_t>(headsPerGroup(attention).constant().value_or(1), 1);
    Tile rowTile = chooseRowTile(heads, columns, lanes, target);
    int64_t keysPerStep =
        std::min<int64_t>(4 * (rowTile.rows + 1) < target.vectorRegisters ? 4 : 2, lanes);
    return AttentionSchedule::get(
        context(), tile, lanes, chooseUnrolling(depth, tile, target),
        chooseUnrolling(keys, tile, target), rowTile, keysPerStep,
        min(max(ceilDiv(keys, keysPerSpan), 1), maxSpans),
        chooseGrain(keys * (depth + columns) * min(queries, tile.vectors)));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planAttention(const KernelRequest &request) {
  return request.has<AttentionOp>() ? std::make_unique<AttentionPlan>(request) : nullptr;
}

} // namespace glassine
