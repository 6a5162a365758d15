#include "plan/Contraction.h"

#include "ir/GraphOps.h"

namespace glassine {

Contraction Contraction::of(Operation *op) {
  ArrayRef<Dim> result = shapeOf(op->getResult(0)), rhs = shapeOf(op->getOperand(1));
  int64_t rank = std::ssize(result);
  Contraction contraction;
  if (auto conv = dyn_cast<ConvOp>(op)) {
    contraction.columnAxis = 1;
    contraction.rowAxes = otherAxes(rank, 1);
    contraction.batches = conv.getGroups();
    contraction.columns = floorDiv(result[1], conv.getGroups());
    contraction.depth = rhs[1];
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
    contraction.depth = shapeOf(op->getOperand(0)).back();
  }
  contraction.rows = product(permute(result, contraction.rowAxes));
  return contraction;
}

Dim rowsHandedOn(Tile tile, const Dim &rows) {
  int64_t shortRows = shortTileRows(tile);
  if (2 * shortRows <= tile.rows)
    return 0;
  Dim rest = floorMod(rows, tile.rows), room = 2 * shortRows - tile.rows + 1 - rest;
  Dim pays = min(min(rest, 1), min(max(room, 0), floorDiv(rows, tile.rows)));
  return pays * (tile.rows - shortRows);
}

/// Cycles for one step of the sum, on a core with two loads and two multiply-adds a cycle, the
/// latter taking four.
static double stepCycles(int64_t rows, int64_t vectors) {
  // A tile that needs nearly every load slot does not reach the arithmetic's rate.
  return std::max(
      {0.5 * static_cast<double>(rows * vectors), 0.6 * static_cast<double>(rows + vectors), 4.0});
}

/// Cycles for one step of every tile, with the sizes in `rows` and `columns`.
static double totalCycles(Tile tile, int64_t rows, int64_t columns, int64_t lanes) {
  auto panelCycles = [&](int64_t vectors) {
    int64_t rest = rows % tile.rows, shortRows = shortTileRows(tile);
    int64_t shortTiles = rowsHandedOn(tile, rows) != 0 ? 2 : rest != 0 && rest <= shortRows;
    return static_cast<double>(llvm::divideCeilSigned(rows, tile.rows) - shortTiles) *
               stepCycles(tile.rows, vectors) +
           static_cast<double>(shortTiles) * stepCycles(shortRows, vectors);
  };
  int64_t vectors = llvm::divideCeilSigned(columns, lanes);
  int64_t fullPanels = vectors / tile.vectors, rest = vectors % tile.vectors;
  return static_cast<double>(fullPanels) * panelCycles(tile.vectors) +
         (rest ? panelCycles(rest) : 0);
}

Tile chooseTile(const Contraction &contraction, DType dtype, const Target &target) {
  // Each row of a tile holds a pointer in a general register.
  constexpr int64_t maxRows = 8, maxVectors = 4;
  // A size that only the run knows is taken to be a multiple of every tile.
  constexpr int64_t unknownRows = 840, unknownColumns = 192;
  int64_t lanes = target.lanes(dtype);
  int64_t rows = std::max<int64_t>(contraction.rows.constant().value_or(unknownRows), 1);
  int64_t columns = std::max<int64_t>(contraction.columns.constant().value_or(unknownColumns), 1);
  int64_t sumLength = contraction.taps * contraction.depth.constant().value_or(1);

  Tile best;
  double bestCost = INFINITY;
  for (int64_t vectors = 1; vectors <= maxVectors && (vectors - 1) * lanes < columns; ++vectors) {
    // The other registers hold a row of the panel and a broadcast, and a product if there is no
    // FMA.
    int64_t accumulators = target.vectorRegisters - vectors - (target.hasFma ? 1 : 2);
    for (int64_t height = 1; height <= std::min({accumulators / vectors, maxRows, rows});
         ++height) {
      double cost = totalCycles({height, vectors}, rows, columns, lanes);
      // Between tiles that are about as fast, less traffic wins. The panel comes from further away.
      cost *= 1 + 0.2 / static_cast<double>(height) + 0.1 / static_cast<double>(vectors);
      // Rows a multiple of 4 KiB apart share one set of the first-level cache with the panel.
      if (height > 6)
        cost *= 1.01;
      // Every tile of a block reads the panel again, which is slow once it leaves the cache.
      if (rows > height && sumLength * vectors * target.vectorBytes > target.cacheBytes * 3 / 4)
        cost *= 1.2;
      if (cost < bestCost)
        std::tie(best, bestCost) = std::pair(Tile{height, vectors}, cost);
    }
  }
  return best;
}

std::optional<Constant> packPanels(Operation *op, const Constant &weights, int64_t width) {
  Contraction contraction = Contraction::of(op);
  auto sizes = constantValues({contraction.batches, contraction.columns, contraction.depth});
  if (!sizes || (isa<MatMulOp>(op) && contraction.batches != 1))
    return std::nullopt;
  int64_t groups = (*sizes)[0], columns = (*sizes)[1], depth = (*sizes)[2], taps = contraction.taps;

  // To [group, column, depth, tap], which is a convolution's own order.
  Constant source = isa<ConvOp>(op) ? weights : weights.reshape({depth, columns}).transpose({1, 0});
  source = source.reshape({groups, columns, depth, taps});
  int64_t panels = llvm::divideCeilSigned(columns, width);
  if (int64_t missing = panels * width - columns) {
    Constant zero = Constant::of(op->getContext(), Tensor::scalar(weights.dtype(), 0));
    source = Constant::concat({source, zero.broadcast({groups, missing, depth, taps})}, 1);
  }
  return source.reshape({groups, panels, width, depth, taps}).transpose({0, 1, 4, 3, 2});
}

} // namespace glassine
