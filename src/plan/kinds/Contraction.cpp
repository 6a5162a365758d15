#include "plan/kinds/Contraction.h"

#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "plan/KernelBody.h"
#include "plan/Nests.h"
#include "plan/Panels.h"
#include "plan/Tiles.h"
#include "support/Error.h"
#include "target/Costs.h"

namespace glassine {

/// An epilogue of more cycles than this is applied in a loop, and not repeated for each row of a
/// tile. Lower costs stores; higher costs spills and compile time.
constexpr int64_t maxUnrolledEpilogue = 12;
/// A sum of more steps than this hides the memory traffic of its tile without help.
constexpr int64_t longestStreamingSum = 1024;

/// The steps of a sum beside which its tile's trip through scratch memory takes about 1%.
constexpr int64_t longSum = 256;

/// Enough units of work for threads to even out their shares.
constexpr int64_t wantedUnits = 16;
/// A single row is multiplied with this many panels at once. Memory delivers several streams faster
/// than one, and their sums do not wait for each other.
constexpr int64_t panelsPerSingleRow = 4;
/// The rows of a block that should stay in the first-level cache, beside a panel and the results.
constexpr int64_t shortBlockBytes = 12 << 10, maxShortBlock = 16;

Contraction Contraction::of(Operation *op) {
  ArrayRef<Dim> result = shapeOf(op->getResult(0)), rhs = shapeOf(op->getOperand(1));
  int64_t rank = std::ssize(result);
  Contraction contraction{.depth = depthOf(op)};
  if (auto conv = dyn_cast<ConvOp>(op)) {
    contraction.columnAxis = 1;
    contraction.rowAxes = otherAxes(rank, 1);
    contraction.batches = conv.getGroups();
    contraction.columns = floorDiv(result[1], conv.getGroups());
    contraction.taps = tapsOf(op);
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

std::optional<Axes> TiledPlan::resultOrder(Value result) const {
  return request.has<ConvOp>() ? channelsLast(rankOf(result)) : rowMajor(rankOf(result));
}

bool TiledPlan::wantsChannelsLast() const {
  auto conv = dyn_cast<ConvOp>(request.anchor);
  return conv && (hasPadding(conv.getWindow()) || !hasFewChannels(conv));
}

/// The cycles that one vector of sums takes for these instructions on integers.
static double integerCycles(const Target &target, double multiplications, double others) {
  return std::max(multiplications * target.integerMultiplyCycles,
                  (multiplications + others) * costs::integerOpCycles);
}

namespace {
class ContractionPlan : public TiledPlan {
public:
  explicit ContractionPlan(const KernelRequest &request)
      : TiledPlan(request), problem(Contraction::of(request.anchor)),
        sumLength(problem.depth * problem.taps), leftType(dtypeOf(request.anchor->getOperand(0))) {
    use(isIntegerProduct(request.anchor) ? request.target.dots.front() : DotKind::Fma);
  }

  Value loadWeights(KernelBuilder &builder, Value weights) override {
    std::optional<Constant> constant = packable(weights);
    if (!constant)
      return TiledPlan::loadWeights(builder, weights);
    if (leftType == DType::BF16 && request.target.has(DotKind::Bf16Pairs) &&
        builder.kernel().getFma())
      use(DotKind::Bf16Pairs);
    if (isIntegerProduct(request.anchor) && request.target.has(DotKind::ShortSums))
      considerShortSums(*constant);
    auto layout = PanelsAttr::get(context(), panelWidth(), dot.kind,
                                  dot.kind == DotKind::Fma ? 1 : dot.group * unrolling);
    Constant packed = packPanels(request.anchor, *constant, layout, isPlanar());
    if (isIntegerProduct(request.anchor))
      packed = withTables(request.anchor, packed, layout);
    return builder.loadPanels(weights, request.memory.weights(weights, packed), layout);
  }

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    noteTile(request, tile, lanes);
    bool isPacked = form.panelWidth != 0;
    RowSource rows = rowSource(form);
    int64_t weightBytes = byteWidth(dtypeOf(request.anchor->getOperand(1)));
    // A conversion in registers takes the place of an FMA on many CPUs, and every tile repeats it.
    bool convertsPanels = dot.kind == DotKind::Fma && weightBytes < byteWidth(dot.right) &&
                          !provablyAtMost(problem.rows, 2 * tile.rows);
    bool staysInCache =
        provablyAtMost(sumLength * problem.columns * weightBytes, request.target.cacheBytes / 4);
    // Where rereading the weights costs little, short blocks write whole rows while they are hot.
    Dim block = isPacked && staysInCache && !convertsPanels ? shortBlock(rows) : longBlock(rows);
    int64_t epilogue = pointwiseCycles(kernel);
    Dim cycles = min(block, rowTiles()) * (tile.rows * tile.vectors) *
                 (floorDiv(sumLength, 2 * dot.group) + epilogue);
    // After a long sum, a loop costs little and saves most of the kernel's code.
    bool loopsEpilogue = tile.rows > 1 && (epilogue > maxUnrolledEpilogue ||
                                           provablyAtMost(longSum * dot.group, sumLength));
    // An image of unknown size has so many rows that its last are not worth their own code.
    bool isOpenImage = request.has<ConvOp>() && !form.shape.back().isConstant();
    return ContractionSchedule::get(context(), tile, lanes, unrolling, dot.kind, rows,
                                    needsRowSums(), convertsPanels,
                                    /*prefetch=*/isPacked && !staysInCache, streams(form.shape),
                                    /*short_tiles=*/!isOpenImage, loopsEpilogue,
                                    panelsForSingleRow(form), block, chooseGrain(cycles));
  }

private:
  void use(DotKind kind) {
    dot = Dot::of(kind, widened(leftType));
    lanes = request.target.lanes(dot);
    tile = chooseTile(problem.rows, problem.columns,
                      problem.taps * problem.depth.constant().value_or(1), dot, request.target);
    std::optional<Dim> steps = divideExactly(problem.depth, dot.group);
    unrolling = steps ? chooseUnrolling(*steps, tile, request.target) : 1;
  }

  int64_t panelWidth() const { return tile.vectors * lanes; }

  /// The weights, if they are to be packed while compiling.
  std::optional<Constant> packable(Value weights) const {
    std::optional<Constant> constant = Constant::of(weights);
    if (!constant || constant->size() == 0)
      return std::nullopt;
    Location origin = request.anchor->getLoc();
    if (request.has<MatMulOp>() && problem.batches != 1)
      request.decisions.decline(Rewrite::PackWeights, origin, "each batch has its own weights");
    else if (constant->withoutBroadcast().size() < constant->size())
      request.decisions.decline(Rewrite::PackWeights, origin,
                                "the weights are a broadcast, which packing would expand");
    else if (request.decisions.allow(Rewrite::PackWeights, origin,
                                     "its weights are packed in panels"))
      return constant;
    return std::nullopt;
  }

  /// Longer chains of steps need fewer instructions to reach 32 bits, and more corrections.
  void considerShortSums(const Constant &weights) {
    if (!request.decisions.isEnabled(Rewrite::ShortSums))
      return;
    // A correction also loads its position, and shares no loads with other steps.
    constexpr double correctionPenalty = 1.15;
    const Target &target = request.target;
    int64_t group = Dot::of(DotKind::ShortSums).group, length = *sumLength.constant(), best = 0;
    auto countOf = [&](int64_t granule) {
      return static_cast<double>(llvm::divideCeilSigned(length, granule));
    };
    // Pairs of 16 bits also have their weights extended once for each tile, and their rows copied.
    constexpr double copyPenalty = 1.02;
    double others = 1 + 1 / static_cast<double>(tile.rows), corrections = 0;
    double least = countOf(dot.group) * integerCycles(target, 1, others) * copyPenalty;
    for (int64_t chain : {4, 2, 1}) {
      auto steps = static_cast<double>(chain);
      double cycles = countOf(group * chain) * integerCycles(target, steps + 1, steps);
      if (cycles >= least)
        continue;
      auto layout = PanelsAttr::get(context(), lanes, DotKind::ShortSums, group * chain);
      double found =
          correctionsPerPanel(packPanels(request.anchor, weights, layout, isPlanar()), layout);
      cycles += found * integerCycles(target, 2, 1) * correctionPenalty;
      if (cycles < least)
        std::tie(least, best, corrections) = std::tuple(cycles, chain, found);
    }
    Location origin = request.anchor->getLoc();
    if (best == 0)
      return request.decisions.decline(Rewrite::ShortSums, origin,
                                       "too many of its weights would need corrections");
    if (!request.decisions.allow(
            Rewrite::ShortSums, origin,
            format("adds {0} products at a time in 16 bits, with about {1:F1} corrections for "
                   "each {2} steps",
                   2 * best, corrections, llvm::divideCeilSigned(length, group))))
      return;
    use(DotKind::ShortSums);
    unrolling = best;
  }

  /// Whether some zero point of the weights is not 0, once they are signed.
  bool needsRowSums() const {
    if (!isIntegerProduct(request.anchor))
      return false;
    Value zero = zeroPointsOf(request.anchor).back();
    return uniformValue(zero) != -offsetInto(dot.right, dtypeOf(zero));
  }

  /// Whether rows must be packed, and come from a few channels that are planes of their own.
  bool isPlanar() const {
    auto conv = dyn_cast<ConvOp>(request.anchor);
    if (!conv || (dot.kind == DotKind::Fma && dot.left == leftType) || !hasFewChannels(conv) ||
        !mayPackPlanar(conv.getWindow()) || Constant::of(conv.getInput()))
      return false;
    return problem.depth == 1 || request.memory.find(conv.getInput()).strides[1] != 1;
  }

  RowSource rowSource(const KernelForm &form) const {
    if (isPlanar())
      return RowSource::Planar;
    return dot.left == leftType && !needsRowSums() &&
                   form.takesDot(dot.kind, unrolling, RowSource::InPlace)
               ? RowSource::InPlace
               : RowSource::Packed;
  }

  /// Whether the results may well outgrow the cache, and come so fast that memory falls behind.
  /// Most texts of unknown length do not.
  bool streams(ArrayRef<Dim> result) const {
    return provablyAtMost(sumLength, longestStreamingSum * dot.group) && problem.batches == 1 &&
           (request.has<ConvOp>()
                ? mayOutgrowCache(result, request.target)
                : provablyAtMost(request.target.cacheBytes, product(result) * byteWidth(dot.sum)));
  }

  Dim rowTiles() const { return ceilDiv(problem.rows, tile.rows); }

  /// What the rows of one tile take in the cache. Taps that are read in place overlap.
  Dim tileBytes(RowSource rows) const {
    return max(rows == RowSource::InPlace ? problem.depth : sumLength, 1) *
           (tile.rows * byteWidth(dot.left));
  }

  /// A tile of bytes is over so soon that a unit needs several to pay for finding its place.
  Dim shortBlock(RowSource rows) const {
    if (dot.kind == DotKind::Fma)
      return 2;
    return max(min(floorDiv(shortBlockBytes, tileBytes(rows)), maxShortBlock), 2);
  }

  /// The tiles in a block whose rows stay in the cache. A block's rows are read again for each
  /// panel, and all the weights again for each block.
  Dim longBlock(RowSource rows) const {
    Dim fitting = floorDiv(request.target.cacheBytes / 2, tileBytes(rows));
    Dim balanced = floorDiv(problem.batches * rowTiles() * ceilDiv(problem.columns, panelWidth()),
                            wantedUnits);
    return max(min(fitting, balanced), 8);
  }

  /// How many panels a single row takes at once, or 0 if it goes as any other tile does.
  int64_t panelsForSingleRow(const KernelForm &form) const {
    // A run may well have one row, as a decoder's has. An image of unknown width will not.
    auto mayBeOne = [&](int64_t axis) { return form.shape[axis].constant().value_or(1) == 1; };
    if (!llvm::all_of(problem.rowAxes, mayBeOne) ||
        (request.has<ConvOp>() && !form.shape.back().isConstant()))
      return 0;
    if (form.panelWidth != 0)
      return provablyAtMost(panelsPerSingleRow * panelWidth(), problem.columns) ? panelsPerSingleRow
                                                                                : 0;
    // Each element is used once, so packing it would only double the work.
    int64_t panels = problem.columns.constant().value_or(panelWidth()) / panelWidth();
    return form.mayReadPanelsInPlace() ? std::min(panels, panelsPerSingleRow) : 0;
  }

  Contraction problem;
  Dim sumLength;
  DType leftType;
  // What `use` chooses.
  Dot dot{};
  Tile tile;
  int64_t lanes = 0, unrolling = 0;
};
} // namespace

std::unique_ptr<KernelPlan> planContraction(const KernelRequest &request) {
  return request.anchor && isContraction(request.anchor)
             ? std::make_unique<ContractionPlan>(request)
             : nullptr;
}

} // namespace glassine
