#pragma once

#include "interp/Elementwise.h"
#include "tools/diff/noise/Estimate.h"

/// Arithmetic on the float64 tensors that hold noise.
namespace glassine::noise {

/// Calls `visit(start, spans...)` on successive stretches of tensors of one size, as float64. A
/// whole tensor in float64 could be the largest thing in memory.
template <typename Visit, typename... More>
void forEachChunk(Visit visit, const Tensor &first, const More &...more) {
  constexpr int64_t chunk = 4096;
  for (int64_t start = 0; start < first.size(); start += chunk) {
    auto widen = [&](const Tensor &whole) {
      Tensor part(whole.dtype(), std::min(chunk, first.size() - start),
                  whole.data() + start * byteWidth(whole.dtype()), nullptr);
      return castElements(part, DType::F64);
    };
    visit(start, widen(first).template values<double>(), widen(more).template values<double>()...);
  }
}

/// Calls `visit` on each element of tensors of one size, as float64.
template <typename Visit, typename... More>
void forEach(Visit visit, const Tensor &first, const More &...more) {
  auto visitChunk = [&](int64_t, std::span<double> head, auto... tail) {
    for (size_t i = 0; i < head.size(); ++i)
      visit(head[i], tail[i]...);
  };
  forEachChunk(visitChunk, first, more...);
}

/// `fn` of the elements of tensors of one shape, in float64.
template <typename Fn, typename... More>
Tensor zipWith(Fn fn, const Tensor &first, const More &...more) {
  Tensor result = Tensor::uninitialized(DType::F64, first.shape());
  double *out = result.values<double>().data();
  forEach([&](auto... elements) { *out++ = fn(elements...); }, first, more...);
  return result;
}

inline Tensor filled(ArrayRef<int64_t> shape, double value) {
  Tensor result = Tensor::uninitialized(DType::F64, shape);
  llvm::fill(result.values<double>(), value);
  return result;
}

inline double squared(double x) { return x * x; }

/// Two NaNs are no distance apart, and a NaN is infinitely far from a number.
inline double gapBetween(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b)))
    return 0;
  return std::isnan(a - b) ? INFINITY : std::abs(a - b);
}

inline Tensor wide(const Estimate &x) { return castElements(x.tensor, DType::F64); }

inline Tensor noiseOf(const Estimate &x) {
  return x.noise ? x.noise : Tensor(DType::F64, x.tensor.shape());
}

inline double largest(const Tensor &noise) {
  return noise && noise.size() > 0 ? std::ranges::max(noise.values<double>()) : 0;
}

/// Of the finite elements, as if the others were zeros.
inline double rootMeanSquare(const Tensor &tensor) {
  double squares = 0;
  forEach([&](double x) { squares += std::isfinite(x) ? x * x : 0; }, tensor);
  return std::sqrt(squares / static_cast<double>(std::max<int64_t>(tensor.size(), 1)));
}

inline bool isNoisy(const Estimate &x) { return static_cast<bool>(x.noise); }

/// The tensor in its own type, with each element moved by `step()` times its noise.
template <typename Step>
Tensor moved(const Estimate &x, Step step) {
  auto move = [&](double value, double noise) { return value + step() * noise; };
  return castElements(zipWith(move, x.tensor, x.noise), x.tensor.dtype());
}

} // namespace glassine::noise
