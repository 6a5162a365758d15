#pragma once

#include "ir/ops/OpRoles.h"

/// Weights that are stored small, and that ops on constants decode for a product of floats.
/// Folding leaves those ops alone, and the kernel that uses the weights computes them.
namespace glassine {

/// Whether the operand's op is cheap enough to repeat each time that a weight is read, with the
/// operand computed there too.
bool mayDequantize(mlir::OpOperand &operand);

/// Whether a few such ops compute `value` from constants. False for a constant itself.
bool isDequantized(Value value);

/// Stands for no axis, where all lanes of a vector hold the same element.
constexpr int64_t noAxis = -1;

/// The axis of the operand along which such an op reads, as its result is read along `axis`.
/// Absent if those elements are not neighbours along any one axis.
std::optional<int64_t> followAxis(mlir::OpOperand &operand, int64_t axis);

/// The axis of a contraction's weights that becomes the columns or the channels of its result.
int64_t columnAxisOfWeights(Operation *contraction);

} // namespace glassine
