#pragma once

#include "ir/Constant.h"
#include "ir/ops/GraphOps.h"

/// Questions that several passes ask of the graph.
namespace glassine {

/// Covers any bias, and keeps a pass from reading whole weights.
constexpr int64_t maxInspectedElements = 1 << 16;

/// The op that makes `value`, if it applies `fn`.
MapOp matchMap(Value value, ScalarFn fn);

/// The distinct elements of a constant, if it is one and they are few enough to look at.
std::optional<Tensor> distinctElements(Value value);

/// The one value of all of a constant's elements, if a double holds it exactly.
std::optional<double> uniformValue(Value value);

/// The constant that folding will make of `value`, if it is a small one under reshapes and casts.
std::optional<Constant> unfoldedConstant(Value value);

/// Whether `value` is such a constant, and all its elements pass the test.
bool allElements(Value value, function_ref<bool(double)> test);

/// The op that makes `value` from integers of at most `maxBytes` each, element for element.
DequantizeOp dequantizerOf(Value value, int64_t maxBytes);

/// Whether a `gl.quantize` or a `gl.dequantize` has one scale and one zero point.
inline bool isPerTensor(Operation *op) {
  return rankOf(op->getOperand(1)) == 0 && rankOf(op->getOperand(2)) == 0;
}

/// For an op of two operands that commutes: the one that is not a constant, then the constant.
std::optional<std::pair<Value, Value>> splitConstant(MapOp op);

/// Whether arithmetic of this type may be regrouped. Each 16-bit tensor must be rounded as written,
/// or an overflow that other hardware has would be hidden.
inline bool mayRegroup(DType dtype) { return widened(dtype) == dtype; }

} // namespace glassine
