#pragma once

#include "ir/Constant.h"
#include "ir/ShapeRules.h"
#include "target/Target.h"

namespace glassine {

/// A matrix product or a convolution, seen as `batches` products of a `rows` by `taps * depth`
/// matrix and a `taps * depth` by `columns` one. A convolution's batches are its groups.
struct Contraction {
  static Contraction of(Operation *op);

  Dim batches, rows, columns, depth;
  int64_t taps = 1;
  /// The axes of the result that make up each.
  Axes batchAxes, rowAxes;
  int64_t columnAxis = 0;
};

/// The accumulators that a contraction keeps in registers.
struct Tile {
  int64_t rows = 1, vectors = 1;
};

Tile chooseTile(const Contraction &contraction, DType dtype, const Target &target);

/// Its vectors hold queries, and are few so that short sequences fill them.
inline Tile attentionTile(const Target &target) {
  return {target.vectorRegisters >= 32 ? 8 : 6, 2};
}

/// The height of the tiles for the last rows. Fewer than eight sums would be no faster, since each
/// waits for its own last step.
inline int64_t shortTileRows(Tile tile) {
  return std::max((tile.rows + 1) / 2, std::min(8 / tile.vectors, (2 * tile.rows + 2) / 3));
}

/// The rows that the last tile takes from the one before, if both are then short.
Dim rowsHandedOn(Tile tile, const Dim &rows);

/// The second operand of `op` in the layout `#gl.panels<width>`, if it has one matrix per group.
std::optional<Constant> packPanels(Operation *op, const Constant &weights, int64_t width);

} // namespace glassine
