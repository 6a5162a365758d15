#pragma once

#include "support/LLVM.h"

#include <vector>

/// Makes weights safe for `DotKind::ShortSums`.
///
/// Each 16-bit lane adds up two neighbouring weights of every step, each times an input of at most
/// 255. That fits if the positive weights add up to at most 128, and so do the negative ones. The
/// weights of trained models nearly always do. The few others move into steps of their own, called
/// corrections, which follow the sum. So the pair (100, 60) becomes (100, 0), and a correction has
/// (0, 60).
namespace glassine {

struct Correction {
  /// The step of the sum whose inputs it multiplies.
  int64_t step;
  SmallVector<int8_t, 64> weights;
};

/// Moves weights out of `panel` until each `chain` steps of `stepSize` weights are safe together.
/// Returns them in the order of their steps.
std::vector<Correction> splitOutliers(llvm::MutableArrayRef<int8_t> panel, int64_t stepSize,
                                      int64_t chain);

} // namespace glassine
