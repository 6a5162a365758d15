#pragma once

#include "codegen/generators/common/WindowInput.h"
#include "plan/kinds/Contraction.h"

namespace glassine {

/// Finds the elements of a contraction's operands and result by the contraction's own indices.
/// This is all that differs between a matrix product and a convolution.
class Operands {
public:
  Operands(Kernel &kernel, const Contraction &contraction, int64_t width);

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

  /// The start of a row of the result.
  Point row(Index batch, Index row);
  /// The elements of that row from `column` on.
  Point result(const Point &row, Index batch, Index column, Lanes lanes);

  /// Where the left operand's elements for one row and tap start.
  Address leftRow(const Point &row, const Tap &tap);
  Number left(const Address &row, Index batch, Index k);

  /// The address of the right operand's elements from `column` on. The caller supplies the offset
  /// for packed weights, and the buffer too for those that the kernel computes.
  Address right(Index batch, const Tap &tap, Index k, Index column);

private:
  Values tapLoops(const Tap &outer, const Values &initial, TapBody body);

  Kernel &kernel;
  Emitter &emit;
  const Contraction &contraction;
  TensorAccess lhs;
  Value rhs;
  ConvOp conv;
  std::optional<WindowInput> window;
};

} // namespace glassine
