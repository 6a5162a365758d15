#pragma once

#include "tools/diff/noise/Noise.h"

/// A wrong epsilon in a normalisation may move each element by less than its tolerance. But it
/// moves them all in step, as rounding does not, so it can be told from the tensor as a whole.
namespace glassine {

/// Sets `result.byEpsilon` for an op without regions.
void followEpsilon(Operation *op, ArrayRef<Estimate> operands, Estimate &result,
                   const Bindings &bindings, Precision storage);

/// The epsilon, 0 or a power of ten, with which `computed` would be `expected`. Absent if none
/// explains nearly all of the difference, or if rounding may.
std::optional<double> impliedEpsilon(const Tensor &expected, const Estimate &computed);

} // namespace glassine
