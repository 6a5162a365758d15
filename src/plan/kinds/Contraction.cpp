#include "plan/kinds/Contraction.h"

#include "ir/ops/OpRoles.h"
#include "plan/KernelBody.h"
#include "plan/Nests.h"
#include "plan/Tiles.h"

namespace glassine {

/// An epilogue of more cycles than this is applied in a loop, and not repeated for each row of a
/// tile. Lower costs stores; higher costs spills and compile time.
constexpr int64_t maxUnrolledEpilogue = 12;
/// Enough units of work for threads to even out their shares.
constexpr int64_t wantedUnits = 16;
/// A single row is multiplied with this many panels at once. Memory delivers several streams faster
/// than one, and their sums do not wait for each other.
constexpr int64_t panelsPerSingleRow = 4;

Contraction Contraction::of(Operation *op) {
  ArrayRef<Dim> result = shapeOf(op->getResult(0)), rhs = shapeOf(op->getOperand(1));
  int64_t rank = std::ssize(result);
  Contraction contraction{.depth = depthOf(op)};
  if (auto conv = dyn_cast<ConvOp>(op)) {
    contraction.columnAxis = 1;
    contraction.rowAxes = otherAxes(rank, 1);
    contraction.batches = conv.getGroups();
    contraction.columns = floorDiv(result[1], conv.getGroups());
    contraction.taps = elementCount(conv.getWindow().getSize());
  } else {
    // Leading axes that share the right-hand matrix are just more rows.
    Shape varies = broadcastShapes(rhs, Shape(rank, Dim(1)));
    int64_t firstRowAxis = rank - 2;
    while (firstRowAxis > 0 && varies[firstRowAxis - 1] == 1)
      --firstRowAxis;
    contraction.columnAxis = rank - 1;
    contraction.batchAxes = axisRange(0, firstRowAxis);
    contraction.rowAxes = axisRange(firstRowAxis, rank - 1);
    contraction.batches = product(result.take_front(firstRowAxis));
    contraction.columns = result.back();
  }
  contraction.rows = product(permute(result, contraction.rowAxes));
  return contraction;
}

std::optional<Constant> packPanels(Operation *op, const Constant &weights, int64_t width) {
  Contraction contraction = Contraction::of(op);
  auto sizes = constantValues({contraction.batches, contraction.columns, contraction.depth});
  if (!sizes || (isa<MatMulOp>(op) && contraction.batches != 1))
    return std::nullopt;
  int64_t groups = (*sizes)[0], columns = (*sizes)[1], depth = (*sizes)[2], taps = contraction.taps;

  // The weights are first put in the order [group, column, depth, tap], which is a convolution's.
  Constant source = isa<ConvOp>(op) ? weights : weights.reshape({depth, columns}).transpose({1, 0});
  source = source.reshape({groups, columns, depth, taps});
  int64_t panels = llvm::divideCeilSigned(columns, width);
  if (int64_t missing = panels * width - columns) {
    Constant zero = Constant::of(op->getContext(), Tensor::scalar(weights.dtype(), 0));
    source = Constant::concat({source, zero.broadcast({groups, missing, depth, taps})}, 1);
  }
  return source.reshape({groups, panels, width, depth, taps}).transpose({0, 1, 4, 3, 2});
}

std::optional<Axes> TiledPlan::resultOrder(Value result) const {
  return request.has<ConvOp>() ? channelsLast(rankOf(result)) : rowMajor(rankOf(result));
}

bool TiledPlan::wantsChannelsLast() const {
  auto conv = dyn_cast<ConvOp>(request.anchor);
  return conv && (hasPadding(conv.getWindow()) || !hasFewChannels(conv));
}

namespace {
class ContractionPlan : public TiledPlan {
public:
  explicit ContractionPlan(const KernelRequest &request)
      : TiledPlan(request), problem(Contraction::of(request.anchor)),
        dtype(dtypeOf(request.anchor->getResult(0))),
        tile(chooseTile(problem.rows, problem.columns,
                        problem.taps * problem.depth.constant().value_or(1), dtype,
                        request.target)),
        panelWidth(tile.vectors * lanesOf(dtype)) {}

  Value loadWeights(KernelBuilder &builder, Value weights) override {
    if (std::optional<Constant> packed = pack(weights))
      return builder.loadPanels(weights, request.memory.weights(weights, *packed), panelWidth);
    return TiledPlan::loadWeights(builder, weights);
  }

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    noteTile(request, tile, lanesOf(dtype));
    bool isPacked = form.panelWidth != 0;
    Dim sumLength = problem.depth * problem.taps;
    bool staysInCache = provablyAtMost(sumLength * problem.columns * byteWidth(dtype),
                                       request.target.cacheBytes / 4);
    // Where rereading the weights costs little, short blocks write whole rows while they are hot.
    Dim block = isPacked && staysInCache ? 2 : longBlock();
    int64_t epilogue = pointwiseCycles(kernel);
    Dim cycles =
        min(block, rowTiles()) * (tile.rows * tile.vectors) * (floorDiv(sumLength, 2) + epilogue);
    return ContractionSchedule::get(
        context(), tile, lanesOf(dtype), chooseUnrolling(problem.depth, tile, request.target),
        /*prefetch=*/isPacked && !staysInCache,
        /*epilogue_loop=*/tile.rows > 1 && epilogue > maxUnrolledEpilogue,
        isPacked && mayHaveSingleRow(form.shape) ? panelsPerSingleRow : 0, block,
        chooseGrain(cycles));
  }

private:
  std::optional<Constant> pack(Value weights) const {
    std::optional<Constant> constant = Constant::of(weights);
    if (!constant)
      return std::nullopt;
    Location origin = request.anchor->getLoc();
    std::optional<Constant> packed = packPanels(request.anchor, *constant, panelWidth);
    if (!packed)
      request.decisions.decline(Rewrite::PackWeights, origin, "each batch has its own weights");
    else if (constant->withoutBroadcast().size() < constant->size())
      request.decisions.decline(Rewrite::PackWeights, origin,
                                "the weights are a broadcast, which packing would expand");
    else if (request.decisions.allow(Rewrite::PackWeights, origin,
                                     "its weights are packed in panels"))
      return packed;
    return std::nullopt;
  }

  Dim rowTiles() const { return ceilDiv(problem.rows, tile.rows); }

  /// The tiles in a block whose rows stay in the cache. A block's rows are read again for each
  /// panel, and all the weights again for each block.
  Dim longBlock() const {
    Dim tileBytes = max(problem.depth, 1) * (tile.rows * byteWidth(dtype));
    Dim fitting = floorDiv(request.target.cacheBytes / 2, tileBytes);
    Dim balanced =
        floorDiv(problem.batches * rowTiles() * ceilDiv(problem.columns, panelWidth), wantedUnits);
    return max(min(fitting, balanced), 8);
  }

  /// Whether a run may well have one row, as a decoder's has. An image of unknown width will not.
  bool mayHaveSingleRow(ArrayRef<Dim> result) const {
    return provablyAtMost(panelsPerSingleRow * panelWidth, problem.columns) &&
           llvm::all_of(problem.rowAxes,
                        [&](int64_t axis) { return result[axis].constant().value_or(1) == 1; }) &&
           !(request.has<ConvOp>() && !result.back().isConstant());
  }

  Contraction problem;
  DType dtype;
  Tile tile;
  int64_t panelWidth;
};
} // namespace

std::unique_ptr<KernelPlan> planContraction(const KernelRequest &request) {
  return request.anchor && isContraction(request.anchor)
             ? std::make_unique<ContractionPlan>(request)
             : nullptr;
}

} // namespace glassine
