#include "runtime/routines/Support.h"

using namespace glassine::runtime;

/// By elimination with partial pivoting, which overwrites the matrix.
static double determinantOf(std::span<double> matrix, int64_t size) {
  auto row = [&](int64_t index) { return matrix.subspan(index * size, size); };
  // The exponent is kept apart, since the product may leave float64's range on the way.
  double fraction = 1;
  int exponent = 0;
  for (int64_t k = 0; k < size; ++k) {
    int64_t best = k;
    for (int64_t i = k + 1; i < size; ++i)
      if (std::abs(row(i)[k]) > std::abs(row(best)[k]) || std::isnan(row(i)[k]))
        best = i;
    if (best != k) {
      std::ranges::swap_ranges(row(k), row(best));
      fraction = -fraction;
    }
    double pivot = row(k)[k];
    int gained = 0;
    fraction = std::frexp(fraction * pivot, &gained);
    exponent += gained;
    for (int64_t i = k + 1; i < size; ++i) {
      double factor = pivot == 0 ? 0 : row(i)[k] / pivot;
      for (int64_t j = k + 1; j < size; ++j)
        row(i)[j] -= factor * row(k)[j];
    }
  }
  return std::ldexp(fraction, exponent);
}

/// float64[..., n, n] -> float64[...]
GLASSINE_ROUTINE(determinant) {
  auto shape = call.shape(0);
  int64_t size = shape.back(), elements = size * size;
  std::span<double> results = call.result<double>(0, shape.first(shape.size() - 2));
  forEachTask<double>(
      call, std::ssize(results), elements, elements, [&](int64_t i, std::span<double> copy) {
        std::ranges::copy(call.operand<double>(0).subspan(i * elements, elements), copy.begin());
        results[i] = determinantOf(copy, size);
      });
}
