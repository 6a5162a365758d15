#include "tensor/Statistics.h"

#include "support/Error.h"
#include "tensor/Print.h"

#include "llvm/Support/Format.h"

#include <cmath>
#include <limits>

namespace glassine {

template <typename T>
static constexpr double smallestNormal() {
  if constexpr (isMinifloat<T>)
    return T::format.smallestNormal();
  return std::is_integral_v<Widened<T>>
             ? 0
             : static_cast<double>(std::numeric_limits<Widened<T>>::min());
}

template <typename T>
static Statistics measure(const Tensor &tensor) {
  using Wide = Widened<T>;
  std::span<T> elements = tensor.values<T>();
  int64_t nans = 0, infinities = 0, zeros = 0, belowNormal = 0, lowestAt = -1, highestAt = -1;
  Wide lowest{}, highest{};
  for (int64_t i = 0; i < tensor.size(); ++i) {
    auto element = static_cast<Wide>(elements[i]);
    double magnitude = std::abs(static_cast<double>(element));
    if (!std::isfinite(magnitude)) {
      ++(std::isnan(magnitude) ? nans : infinities);
      continue;
    }
    zeros += magnitude == 0;
    belowNormal += magnitude < smallestNormal<T>();
    if (lowestAt < 0 || element < lowest)
      lowest = element, lowestAt = i;
    if (highestAt < 0 || element > highest)
      highest = element, highestAt = i;
  }

  constexpr double none = std::numeric_limits<double>::quiet_NaN();
  Statistics result{none, none,       none,  none,
                    nans, infinities, zeros, std::is_integral_v<Wide> ? 0 : belowNormal - zeros};
  if (lowestAt < 0)
    return result;
  result.min = static_cast<double>(lowest);
  result.max = static_cast<double>(highest);
  result.minText = formatElement(tensor, lowestAt);
  result.maxText = formatElement(tensor, highestAt);

  // In units near the largest magnitude, so that no sum or square of float64 leaves its range.
  double unit = std::exp2(std::logb(std::max({-result.min, result.max, smallestNormal<double>()})));
  auto average = [&, scale = 1 / unit](auto term) {
    double sum = 0;
    for (T element : elements)
      if (auto x = static_cast<double>(static_cast<Wide>(element)); std::isfinite(x))
        sum += term(x * scale);
    return sum / static_cast<double>(tensor.size() - nans - infinities);
  };
  double mean = average([](double x) { return x; });
  result.mean = mean * unit;
  result.deviation = std::sqrt(average([=](double x) { return (x - mean) * (x - mean); })) * unit;
  return result;
}

Statistics statisticsOf(const Tensor &tensor) {
  if (isReference(tensor.dtype()))
    return measure<float>(Tensor(DType::F32, {0}));
  return visitDType(tensor.dtype(), [&]<typename T>() { return measure<T>(tensor); });
}

std::string formatStatistics(const Statistics &statistics) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (!statistics.minText.empty())
    stream << "min " << statistics.minText << "  max " << statistics.maxText
           << llvm::format("  mean %.6g  std %.6g  ", statistics.mean, statistics.deviation);
  return text + format("nan {0}  inf {1}  zero {2}  denormal {3}", statistics.nans,
                       statistics.infinities, statistics.zeros, statistics.denormals);
}

} // namespace glassine
