#pragma once

#include "import/Node.h"

/// What the quantised ops share. A zero point may always be null.
namespace glassine {

/// Integers or small floats `q` that stand for `(q - zero) * scale`.
struct Quantized {
  Value values, scale, zero;
};

/// Three inputs in that order, from `first` on.
Quantized quantizedInput(Node &node, size_t first);

/// In float32. The parameters must broadcast to the values.
Value dequantize(Node &node, const Quantized &x);
/// Rounds and saturates. The parameters must broadcast to `x`.
Value quantize(Node &node, Value x, Value scale, Value zero, DType dtype);
/// The same for a node's result, whose scale is the input `first` and whose zero point is the next.
Value quantizeResult(Node &node, Value x, size_t first, DType dtype);
/// Quantises by the tensor's own range, as DynamicQuantizeLinear does.
Quantized quantizeByRange(Node &node, Value x);

/// A parameter with one element for each block along `axis`, repeated to `shape`.
Value spreadOverBlocks(Node &node, Value parameter, ArrayRef<Dim> shape, int64_t axis,
                       int64_t blockSize, StringRef what);

/// The product of `a` and `b` as MatMul has it, in float32. `a` may have parameters for each row,
/// and `b` for each column. Integers are summed exactly, along with the optional `addend`.
Value quantizedProduct(Node &node, const Quantized &a, const Quantized &b, Value addend = nullptr);

} // namespace glassine
