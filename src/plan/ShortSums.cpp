#include "plan/ShortSums.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace glassine {

/// The greatest sum of weights of one sign: 255 * 128 is 32640.
constexpr int safeSum = 128;

/// By how much the lanes of these steps exceed that in all, without the step `leftOut`.
static int excessOf(ArrayRef<int8_t> steps, int64_t stepSize, int64_t leftOut = -1) {
  constexpr int64_t maxStepSize = 64;
  int16_t positive[maxStepSize] = {}, total[maxStepSize] = {};
  for (int64_t step = 0; step * stepSize < std::ssize(steps); ++step) {
    const int8_t *weights = steps.data() + step * stepSize;
    for (int64_t i = 0; i < (step == leftOut ? 0 : stepSize); ++i) {
      positive[i] = static_cast<int16_t>(positive[i] + std::max<int16_t>(weights[i], 0));
      total[i] = static_cast<int16_t>(total[i] + weights[i]);
    }
  }
  int excess = 0;
  for (int64_t i = 0; i < stepSize; i += 2) {
    int above = positive[i] + positive[i + 1], below = above - total[i] - total[i + 1];
    excess += std::max(above - safeSum, 0) + std::max(below - safeSum, 0);
  }
  return excess;
}

std::vector<Correction> splitOutliers(llvm::MutableArrayRef<int8_t> panel, int64_t stepSize,
                                      int64_t chain) {
  std::vector<Correction> corrections;
  for (int64_t first = 0; first * stepSize < std::ssize(panel); first += chain) {
    llvm::MutableArrayRef<int8_t> steps = panel.slice(first * stepSize, chain * stepSize);
    if (excessOf(steps, stepSize) == 0)
      continue;
    auto moveOut = [&](int64_t step, int64_t stride) {
      corrections.push_back({first + step, SmallVector<int8_t, 64>(stepSize, 0)});
      for (int64_t i = stride - 1; i < stepSize; i += stride)
        std::swap(corrections.back().weights[i], steps[step * stepSize + i]);
    };
    // One weight alone is always safe, so any step becomes safe without every second one.
    for (int64_t step = 0; step < chain; ++step)
      if (excessOf(steps.slice(step * stepSize, stepSize), stepSize) > 0)
        moveOut(step, 2);
    while (excessOf(steps, stepSize) > 0) {
      auto left = llvm::map_to_vector(
          llvm::seq(chain), [&](int64_t step) { return excessOf(steps, stepSize, step); });
      moveOut(llvm::min_element(left) - left.begin(), 1);
    }
  }
  std::ranges::stable_sort(corrections, {}, &Correction::step);
  return corrections;
}

} // namespace glassine
