#pragma once

#include "tools/diff/noise/Noise.h"

/// If two scores are within rounding of each other, ArgMax or TopK may pick either. No bound says
/// what follows from that, since the row that is then gathered could be anything. So the ops after
/// the tie are remembered, and run again for each way in which it could have gone.
namespace glassine {

/// Sets `result.byTie` for an op without regions, once it has its noise.
void followTies(Operation *op, ArrayRef<Estimate> operands, Estimate &result,
                const Bindings &bindings, Arithmetic arithmetic);

/// `computed`, with the ties gone the way that brings each element nearest to `observed`. Elements
/// for which there are too many ways to try keep their noise. Absent if that is true of all.
std::optional<Estimate> resolveTies(const Estimate &computed, const Tensor &observed);

} // namespace glassine
