#pragma once

#include "ir/Dialect.h"
#include "tensor/Tensor.h"

/// Matrix products and sliding windows, as GraphOps.td defines them. `shape` is the result's.
/// Floats are summed in float64 and rounded once; integers wrap.
namespace glassine {

/// A `#gl.window` whose padding has values.
struct Window {
  ArrayRef<int64_t> size, strides, dilations;
  Extents before;
};

Tensor matMul(const Tensor &lhs, const Tensor &rhs, ArrayRef<int64_t> shape);
/// The weights of a `gl.block_matmul` as float32 [depth, n].
Tensor decodeBlocks(const Tensor &codes, int64_t bits, const Tensor &scales, const Tensor &zeros,
                    int64_t depth);
/// The zeros of the padding are multiplied like any input, so an infinite weight makes NaN of them.
Tensor conv(const Tensor &input, const Tensor &weights, const Window &window, int64_t groups,
            ArrayRef<int64_t> shape);
Tensor pool(Reduction kind, const Tensor &input, const Window &window, ArrayRef<int64_t> shape);

} // namespace glassine
