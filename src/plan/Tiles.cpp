#include "plan/Tiles.h"

#include "ir/ops/Work.h"
#include "support/Error.h"
#include "target/Costs.h"
#include "target/TypicalSizes.h"

namespace glassine {

Dim rowsMovedToLastTile(Tile tile, const Dim &rows) {
  int64_t shortRows = shortTileRows(tile);
  if (2 * shortRows <= tile.rows)
    return 0;
  // Dims have no conditions, so `pays` is a minimum of three terms. It is 1 if there is a rest, a
  // tall tile and that rest fit into two short ones, and a tall tile exists. Otherwise it is 0.
  Dim rest = floorMod(rows, tile.rows), room = 2 * shortRows - tile.rows + 1 - rest;
  Dim pays = min(min(rest, 1), min(max(room, 0), floorDiv(rows, tile.rows)));
  return pays * (tile.rows - shortRows);
}

/// Cycles for one step of a tile's sums.
static double stepCycles(int64_t rows, int64_t vectors) {
  return std::max({costs::multiplyAddCycles * static_cast<double>(rows * vectors),
                   costs::loadCycles * static_cast<double>(rows + vectors),
                   costs::multiplyAddLatency});
}

/// Cycles for one step of every tile, with the sizes in `rows` and `columns`.
static double totalCycles(Tile tile, int64_t rows, int64_t columns, int64_t lanes) {
  auto panelCycles = [&](int64_t vectors) {
    int64_t rest = rows % tile.rows, shortRows = shortTileRows(tile);
    int64_t shortTiles = rowsMovedToLastTile(tile, rows) != 0 ? 2 : rest != 0 && rest <= shortRows;
    return static_cast<double>(llvm::divideCeilSigned(rows, tile.rows) - shortTiles) *
               stepCycles(tile.rows, vectors) +
           static_cast<double>(shortTiles) * stepCycles(shortRows, vectors);
  };
  int64_t vectors = llvm::divideCeilSigned(columns, lanes);
  int64_t fullPanels = vectors / tile.vectors, rest = vectors % tile.vectors;
  return static_cast<double>(fullPanels) * panelCycles(tile.vectors) +
         (rest ? panelCycles(rest) : 0);
}

/// The registers that a step needs beside the sums and a row of the panel: one for a broadcast, and
/// one for a product if adding it is another instruction.
static int64_t spareRegisters(const Dot &dot, const Target &target) {
  if (dot.kind != DotKind::S16Pairs)
    return dot.kind == DotKind::Fma && !target.hasFma ? 2 : 1;
  // Before AVX, an instruction overwrites one of its operands.
  return target.vectorBytes == 16 ? 4 : 2;
}

Tile chooseTile(const Dim &rowCount, const Dim &columnCount, int64_t sumLength, const Dot &dot,
                const Target &target) {
  // Short sums keep several steps of weights in registers, and a correction costs a whole panel.
  int64_t maxVectors = dot.kind == DotKind::ShortSums ? 1 : 4;
  int64_t lanes = target.lanes(dot), vectorBytes = lanes * byteWidth(dot.right);
  int64_t rows = std::max<int64_t>(rowCount.constant().value_or(typical::rows), 1);
  int64_t columns = std::max<int64_t>(columnCount.constant().value_or(typical::columns), 1);

  Tile best;
  double bestCost = INFINITY;
  for (int64_t vectors = 1; vectors <= maxVectors && (vectors - 1) * lanes < columns; ++vectors) {
    int64_t accumulators = target.vectorRegisters - vectors - spareRegisters(dot, target);
    for (int64_t height = 1; height <= std::min({accumulators / vectors, costs::rowPointers, rows});
         ++height) {
      double cost = totalCycles({height, vectors}, rows, columns, lanes);
      // Between tiles that are about as fast, less traffic wins. The panel comes from further away.
      cost *= 1 + 0.2 / static_cast<double>(height) + 0.1 / static_cast<double>(vectors);
      // Rows a multiple of 4 KiB apart share one set of the first-level cache with the panel.
      if (height > 6)
        cost *= 1.01;
      // Every tile of a block reads the panel again, which is slow once it leaves the cache.
      if (rows > height && sumLength * vectors * vectorBytes > target.cacheBytes * 3 / 4)
        cost *= 1.2;
      if (cost < bestCost)
        std::tie(best, bestCost) = std::pair(Tile{height, vectors}, cost);
    }
  }
  return best;
}

int64_t chooseUnrolling(const Dim &length, Tile tile, const Target &target) {
  int64_t steps = length.constant().value_or(1);
  if (steps <= 4)
    return std::max<int64_t>(steps, 1);
  // With paired loads, the second step of each row waits in a register.
  int64_t registers = (tile.rows + 1) * tile.vectors + 1 + tile.rows;
  return steps % 2 == 0 && (!target.pairsLoads || registers <= target.vectorRegisters) ? 2 : 1;
}

void noteTile(const KernelRequest &request, Tile tile, int64_t lanes) {
  request.decisions.note("tile", originOf(mainNodeOf(request.anchor)),
                         format("{0} rows by {1} columns", tile.rows, tile.vectors * lanes));
}

} // namespace glassine
