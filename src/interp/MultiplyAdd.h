#pragma once

#include "tensor/Tensor.h"

/// The sums of products in matrix products and convolutions. Each sum takes its terms in order, and
/// rounds every step to float64, so all machines get the same bits.
namespace glassine {

/// Float64 for floats, and for integers whose sums of `terms` products it holds exactly. Other
/// integers are summed as uint64, which wraps.
DType sumTypeOf(const Tensor &lhs, const Tensor &rhs, int64_t terms);

/// Adds [batch, m, k] by [batch, k, n] to `sums`.
void multiplyAdd(const Tensor &lhs, const Tensor &rhs, const Tensor &sums);

/// The sums in the operands' type. Integers wrap.
Tensor roundSums(const Tensor &sums, DType dtype);

} // namespace glassine
