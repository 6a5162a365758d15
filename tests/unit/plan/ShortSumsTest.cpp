#include "plan/ShortSums.h"

#include <gmock/gmock.h>

#include <random>

namespace glassine {
namespace {

using testing::ElementsAre;

/// Whether every 16-bit lane of these steps is in range, for the worst inputs of each sign.
bool isSafe(ArrayRef<int8_t> steps, size_t stepSize) {
  for (size_t lane = 0; lane < stepSize; lane += 2) {
    int greatest = 0, least = 0;
    for (size_t at = lane; at < steps.size(); at += stepSize)
      for (int8_t weight : steps.slice(at, 2))
        (weight > 0 ? greatest : least) += UINT8_MAX * weight;
    if (greatest > INT16_MAX || least < INT16_MIN)
      return false;
  }
  return true;
}

TEST(ShortSums, WeightsAtTheLimitStay) {
  std::vector<int8_t> panel{64, 64, -128, 127, 0, 0, 0, 1};
  EXPECT_TRUE(splitOutliers(panel, 4, 2).empty());
}

TEST(ShortSums, OneMoreNeedsACorrection) {
  std::vector<int8_t> panel{1, 2, 3, 4, 64, 65, 5, 6};
  std::vector<Correction> corrections = splitOutliers(panel, 4, 1);
  EXPECT_THAT(panel, ElementsAre(1, 2, 3, 4, 64, 0, 5, 0));
  ASSERT_EQ(corrections.size(), 1U);
  EXPECT_EQ(corrections[0].step, 1);
  EXPECT_THAT(corrections[0].weights, ElementsAre(0, 65, 0, 6));
}

TEST(ShortSums, AllStepsBecomeSafeAndNoWeightIsLost) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 300; ++trial) {
    int64_t stepSize = 16 << trial % 3, chain = 1 << trial / 3 % 3;
    std::normal_distribution<double> weight(0, 1 + trial / 2.0);
    std::vector<int8_t> panel(12 * stepSize);
    for (int8_t &each : panel)
      each = static_cast<int8_t>(std::clamp(weight(random), -128.0, 127.0));
    std::vector<int> missing(panel.begin(), panel.end());

    for (const auto &[step, weights] : splitOutliers(panel, stepSize, chain)) {
      EXPECT_TRUE(isSafe(weights, stepSize));
      for (auto [at, moved] : llvm::enumerate(weights))
        missing[step * stepSize + at] -= moved;
    }
    for (int64_t first = 0; first < std::ssize(panel); first += chain * stepSize)
      EXPECT_TRUE(isSafe(ArrayRef(panel).slice(first, chain * stepSize), stepSize));
    EXPECT_TRUE(llvm::equal(missing, panel));
  }
}

} // namespace
} // namespace glassine
