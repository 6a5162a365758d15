#pragma once

#include "ir/Dialect.h"

namespace glassine {

/// Whether the type is one that integer products take.
inline bool isByte(DType dtype) { return dtype == DType::U8 || dtype == DType::I8; }

/// The element type that `fn` makes of `operands`, which must all be of one type, apart from the
/// condition of `Select` and the parameters of quantisation. `castTo` is the result of either cast.
/// Throws `ModelError` for types that the function does not take.
DType resultDType(ScalarFn fn, ArrayRef<DType> operands, DType castTo);

inline bool changesType(ScalarFn fn) { return fn == ScalarFn::Cast || fn == ScalarFn::BitCast; }

/// The least and the greatest value of a type that `Quantize` makes.
std::pair<float, float> rangeOf(DType dtype);

/// Whether the function fails the run for a second operand of zero.
bool failsOnZero(ScalarFn fn, DType dtype);

/// Whether the function costs far more than a load, so that code for it is best not repeated.
bool isExpensive(ScalarFn fn);

/// The function that takes one more element into a reduction. `Mean` divides afterwards.
ScalarFn combinerOf(Reduction kind);

/// The reduction of no elements, as a rank-0 tensor: an infinity or the extreme integer for `Min`
/// and `Max`.
Tensor identityOf(Reduction kind, DType dtype);

} // namespace glassine
