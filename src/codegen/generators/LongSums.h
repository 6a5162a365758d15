#pragma once

#include "codegen/generators/Kernel.h"

namespace glassine {

/// A loop that adds terms to some float accumulators.
struct SumLoop {
  /// Its length, and how many terms each step adds to one accumulator.
  Dim steps, termsPerStep = 1;
  /// A range of steps starts at a multiple of this.
  int64_t granule = 1;
  /// With more terms than this, it is cut into blocks. The default leaves ordinary layers whole.
  int64_t longest = 8192;
  /// For a scalar kernel, whose sums are kept in memory: where.
  const Point *place = nullptr;
};

/// Runs the loop by calling `addRange`, which adds the steps in [begin, end) to the sums that it is
/// given. A long loop runs in blocks that each start from zero and are then added up in float64, so
/// the error does not grow with its length. Integers, being exact, are never cut.
Values sumInBlocks(Kernel &kernel, const SumLoop &loop, DType dtype, const Values &initial,
                   function_ref<Values(Index begin, Index end, const Values &sums)> addRange);

} // namespace glassine
