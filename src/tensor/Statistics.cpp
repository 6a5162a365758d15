#include "tensor/Statistics.h"

#include "support/Error.h"
#include "tensor/Print.h"

#include "llvm/Support/Format.h"

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace glassine {

template <typename T>
static constexpr double smallestNormal() {
  if constexpr (isMinifloat<T>)
    return T::format.smallestNormal();
  return std::is_integral_v<Widened<T>>
             ? 0
             : static_cast<double>(std::numeric_limits<Widened<T>>::min());
}

/// Elements are taken this many at a time, each into totals of its own, so that the loops vectorise
/// and yet sum in one order on every machine.
constexpr size_t lanes = 16;

/// Calls `visit(lane, element)` on each element.
template <typename T, typename Visit>
[[gnu::always_inline]] static inline void inLanes(std::span<T> elements, Visit visit) {
  size_t start = 0;
  for (; start + lanes <= elements.size(); start += lanes)
#pragma clang loop unroll(disable)
    for (size_t lane = 0; lane < lanes; ++lane)
      visit(lane, static_cast<Widened<T>>(elements[start + lane]));
  for (size_t lane = 0; start + lane < elements.size(); ++lane)
    visit(lane, static_cast<Widened<T>>(elements[start + lane]));
}

template <typename T>
[[gnu::always_inline]] static inline Statistics measure(const Tensor &tensor) {
  using Wide = Widened<T>;
  using Limits = std::numeric_limits<Wide>;
  auto magnitudeOf = [](Wide x) {
    return std::abs(static_cast<std::conditional_t<std::is_integral_v<Wide>, double, Wide>>(x));
  };
  constexpr double none = std::numeric_limits<double>::quiet_NaN();
  Statistics result{none, none, none, none};
  std::span<T> elements = tensor.values<T>();
  // The extremes are looked up afterwards, in the chunks that have them.
  constexpr size_t chunk = 8192;
  Wide lowest = Limits::max(), highest = Limits::lowest();
  size_t lowestFrom = 0, highestFrom = 0;
  for (size_t start = 0; start < elements.size(); start += chunk) {
    std::array<Wide, lanes> lows, highs;
    lows.fill(lowest);
    highs.fill(highest);
    std::array<int32_t, lanes> nans{}, infinities{}, zeros{}, small{};
    inLanes(elements.subspan(start, std::min(chunk, elements.size() - start)),
            [&](size_t lane, Wide x) {
              auto magnitude = magnitudeOf(x);
              bool isFinite = magnitude < INFINITY;
              nans[lane] += std::isnan(magnitude);
              infinities[lane] += magnitude == INFINITY;
              zeros[lane] += magnitude == 0;
              small[lane] += magnitude < static_cast<decltype(magnitude)>(smallestNormal<T>());
              lows[lane] = std::min(lows[lane], isFinite ? x : Limits::max());
              highs[lane] = std::max(highs[lane], isFinite ? x : Limits::lowest());
            });
    for (size_t lane = 0; lane < lanes; ++lane) {
      result.nans += nans[lane];
      result.infinities += infinities[lane];
      result.zeros += zeros[lane];
      result.denormals += std::is_integral_v<Wide> ? 0 : small[lane] - zeros[lane];
      if (lows[lane] < lowest)
        lowest = lows[lane], lowestFrom = start;
      if (highs[lane] > highest)
        highest = highs[lane], highestFrom = start;
    }
  }
  int64_t finite = tensor.size() - result.nans - result.infinities;
  if (finite == 0)
    return result;
  auto format = [&](Wide extreme, size_t position) {
    while (static_cast<Wide>(elements[position]) != extreme)
      ++position;
    return formatElement(tensor, static_cast<int64_t>(position));
  };
  result.min = static_cast<double>(lowest);
  result.max = static_cast<double>(highest);
  result.minText = format(lowest, lowestFrom);
  result.maxText = format(highest, highestFrom);

  // In units near the largest magnitude, so that no sum or square of float64 leaves its range.
  double unit = std::exp2(std::logb(std::max({-result.min, result.max, smallestNormal<double>()})));
  auto average = [&, scale = 1 / unit](auto term) __attribute__((always_inline)) {
    std::array<double, lanes> sums{};
    inLanes(elements, [&](size_t lane, Wide x) {
      double added = term(static_cast<double>(x) * scale);
      sums[lane] += magnitudeOf(x) < INFINITY ? added : 0;
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(finite);
  };
  double mean = average([](double x) { return x; });
  result.mean = mean * unit;
  result.deviation = std::sqrt(average([=](double x) { return (x - mean) * (x - mean); })) * unit;
  return result;
}

/// A report measures every tensor of a run, and most are of this type.
#ifdef __x86_64__
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
static Statistics measureFloat32(const Tensor &tensor) {
  return measure<float>(tensor);
}

Statistics statisticsOf(const Tensor &tensor) {
  if (isReference(tensor.dtype()))
    return measureFloat32(Tensor(DType::F32, {0}));
  if (tensor.dtype() == DType::F32)
    return measureFloat32(tensor);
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
