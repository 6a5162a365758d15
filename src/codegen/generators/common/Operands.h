#pragma once

#include "codegen/generators/common/WindowInput.h"
#include "ir/ops/Dots.h"
#include "plan/kinds/Contraction.h"

namespace glassine {

/// Finds the elements of a contraction's operands and result by the contraction's own indices.
/// This is all that differs between a matrix product and a convolution.
class Operands {
public:
  Operands(Kernel &kernel, const Contraction &contraction, ContractionSchedule schedule);

  /// A position in a convolution's window, and its row-major number. A product has just one.
  struct Tap {
    SmallVector<Index> indices;
    Index number;
  };
  using TapBody = function_ref<Values(const Tap &, const Values &)>;

  /// Runs `body` on each tap in order, passing it what it last returned.
  Values forEachTap(const Values &initial, TapBody body) { return tapLoops({}, initial, body); }
  /// Runs a body that adds each tap's terms to the sums, in blocks if there are very many.
  Values sumOverTaps(const Values &initial, TapBody body);

  /// One term of the sum: a tap, an index along the depth, and its position in the order of the
  /// sum.
  struct Term {
    Tap tap;
    Index k, position;
  };
  Term termAt(const Tap &tap, Index k);
  Term termAt(Index position);

  /// The start of a row of the result.
  Point row(Index batch, Index row);
  /// The elements of that row from `column` on.
  Point result(const Point &row, Index batch, Index column, Lanes lanes);

  /// Where the left operand's elements for one row and tap start.
  Address leftRow(const Point &row, const Tap &tap);
  /// Those from `k` on along the depth.
  Number left(const Address &row, Index batch, Index k, Lanes lanes = {});
  /// A convolution's inputs for one `k`, from a tap on along the window's last axis.
  Number leftAlongWindow(const Point &row, Index batch, const Term &first, Lanes lanes);

  /// The address of the right operand's elements from `column` on. The caller supplies the offset
  /// for packed weights, and the buffer too for those that the kernel computes.
  Address right(Index batch, const Term &term, Index column);
  /// Gives such an address the indices of a vector that has a group of terms for each column.
  void indexGroups(Address &address, Index position);

  const Dot dot;
  /// The number of terms, and that number padded to whole iterations of the tile's loop.
  const Dim sumLength, paddedLength;

private:
  /// The extents of the axes that are summed, in the order of the sum.
  Shape summedShape() const;
  Values tapLoops(const Tap &outer, const Values &initial, TapBody body);

  Kernel &kernel;
  Emitter &emit;
  const Contraction &contraction;
  TensorAccess lhs;
  Value rhs;
  ConvOp conv;
  std::optional<WindowInput> window;
  int64_t width;
  bool isPlanar;
};

/// An operand's values as a dot product takes them. Bytes move by `offsetInto`.
Number packedAs(DType packed, const Number &values);

} // namespace glassine
