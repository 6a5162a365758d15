#include "ir/ops/OpRoles.h"
#include "plan/KernelBody.h"
#include "plan/Nests.h"
#include "plan/Panels.h"
#include "plan/Tiles.h"
#include "target/TypicalSizes.h"

namespace glassine {

static DotKind chooseDot(const KernelRequest &request) {
  auto op = cast<BlockMatMulOp>(request.anchor);
  for (DotKind kind : request.target.dots)
    if (mayMultiplyCodes(op, kind))
      return request.decisions.allow(Rewrite::RoundActivations, op.getLoc(),
                                     "rounds its input to int8, as 'accuracy_level' allows")
                 ? kind
                 : DotKind::Fma;
  return DotKind::Fma;
}

/// Each sum takes two registers: one for the integers of a chunk, and one for the total.
static Tile tileForCodes(const Dot &dot, const Target &target) {
  // Short sums make a row's integers in one go, from a whole chunk of weights in registers.
  if (dot.hasShortSums())
    return {target.vectorRegisters / 4, 1};
  return target.vectorRegisters >= 32 ? Tile{6, 2} : Tile{5, 1};
}

namespace {
class BlockwisePlan : public KernelPlan {
public:
  explicit BlockwisePlan(const KernelRequest &request)
      : KernelPlan(request), op(cast<BlockMatMulOp>(request.anchor)),
        dot(Dot::of(chooseDot(request))), lanes(request.target.lanes(dot)),
        depth(depthOf(op).constantTerm()), columns(shapeOf(op).back().constantTerm()),
        tile(dot.kind == DotKind::Fma
                 ? chooseTile(typical::rows, columns, depth, dot, request.target)
                 : tileForCodes(dot, request.target)) {}

  std::optional<Axes> resultOrder(Value result) const override { return rowMajor(rankOf(result)); }

  /// A lane takes four bytes of codes at a time, and one scale or zero point for each block.
  Value loadWeights(KernelBuilder &builder, Value weights) override {
    if (rankOf(weights) == 0)
      return KernelPlan::loadWeights(builder, weights);
    int64_t width = tile.vectors * lanes, perLane = rankOf(weights) == 3 ? 4 : 1;
    Constant all = *Constant::of(weights);
    int64_t steps = all.size() / columns / perLane;
    Constant packed = padToMultiple(all.reshape({columns, steps * perLane}), 0, width)
                          .reshape({llvm::divideCeilSigned(columns, width), width, steps, perLane})
                          .transpose({0, 2, 1, 3});
    return builder.loadPanels(weights, request.memory.weights(weights, packed),
                              PanelsAttr::get(context(), width, DotKind::Fma, 1));
  }

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    noteTile(request, tile, lanes);
    // A block's rows are read again for each panel, and all the weights again for each block.
    int64_t block = std::max<int64_t>(
        request.target.cacheBytes / 2 / (depth * byteWidth(dot.left) * tile.rows), 8);
    Dim cycles = min(product(form.shape.drop_back()), block * tile.rows) * tile.vectors *
                 (depth / dot.group + pointwiseCycles(kernel));
    return BlockwiseSchedule::get(context(), tile, lanes, dot.kind, block, chooseGrain(cycles));
  }

private:
  BlockMatMulOp op;
  Dot dot;
  int64_t lanes, depth, columns;
  Tile tile;
};
} // namespace

std::unique_ptr<KernelPlan> planBlockwise(const KernelRequest &request) {
  auto isConstant = [](Value value) { return Constant::of(value).has_value(); };
  return request.has<BlockMatMulOp>() &&
                 llvm::all_of(request.anchor->getOperands().drop_front(), isConstant)
             ? std::make_unique<BlockwisePlan>(request)
             : nullptr;
}

} // namespace glassine
