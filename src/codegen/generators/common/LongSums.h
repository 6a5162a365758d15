#pragma once

#include "codegen/generators/common/Kernel.h"

namespace glassine {

/// The most terms that are summed in one go in their own type. Ordinary layers have fewer.
constexpr int64_t longestPlainSum = 8192;

/// A loop that adds terms to some float accumulators.
struct SumLoop {
  /// The number of steps, and how many terms each adds to one accumulator.
  Dim steps, termsPerStep = 1;
  /// A range of steps starts at a multiple of this.
  int64_t granule = 1;
  /// A sum of more terms than this is cut into blocks.
  int64_t longest = longestPlainSum;
  /// The steps that are really made, where only the run knows. `steps` is then their bound.
  std::optional<Index> count;
};

/// Runs the loop by calling `addRange`, which adds the steps in [begin, end) to the sums that it is
/// given. A long loop runs in blocks that each start from zero and are then added up in float64, so
/// the error does not grow with its length. Integers, being exact, are never cut.
Values sumInBlocks(Kernel &kernel, const SumLoop &loop, DType dtype, const Values &initial,
                   function_ref<Values(Index begin, Index end, const Values &sums)> addRange);

/// `total / count`, in the type of `total`. The integer mean of nothing is 0.
Number meanOf(Emitter &emit, const Number &total, const Dim &count);

} // namespace glassine
