#pragma once

#include "ir/Constant.h"
#include "ir/ShapeRules.h"
#include "plan/Target.h"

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

/// The height of the tile for the last rows, if they fit.
inline int64_t shortTileRows(int64_t rows) { return (rows + 1) / 2; }

/// The second operand of `op` in the layout `#gl.panels<width>`, if it has one matrix per group.
std::optional<Constant> packPanels(Operation *op, const Constant &weights, int64_t width);

} // namespace glassine
