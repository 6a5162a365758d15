#pragma once

#include "interp/Elementwise.h"
#include "tools/diff/noise/Estimate.h"

/// Arithmetic on the float64 tensors that hold noise.
namespace glassine::noise {

/// `fn` of the elements of float64 tensors of one shape.
template <typename Fn, typename... More>
Tensor zipWith(Fn fn, const Tensor &first, const More &...more) {
  Tensor result = Tensor::uninitialized(DType::F64, first.shape());
  std::span<double> out = result.values<double>();
  for (size_t i = 0; i < out.size(); ++i)
    out[i] = fn(first.values<double>()[i], more.template values<double>()[i]...);
  return result;
}

inline Tensor filled(ArrayRef<int64_t> shape, double value) {
  Tensor result = Tensor::uninitialized(DType::F64, shape);
  llvm::fill(result.values<double>(), value);
  return result;
}

inline double squared(double x) { return x * x; }

inline Tensor wide(const Estimate &x) { return castElements(x.tensor, DType::F64); }

inline Tensor noiseOf(const Estimate &x) {
  return x.noise ? x.noise : Tensor(DType::F64, x.tensor.shape());
}

inline double largest(const Tensor &noise) {
  return noise && noise.size() > 0 ? std::ranges::max(noise.values<double>()) : 0;
}

inline bool isNoisy(const Estimate &x) { return static_cast<bool>(x.noise); }

/// The tensor in its own type, with each element moved by `step()` times its noise.
template <typename Step>
Tensor moved(const Estimate &x, Step step) {
  auto move = [&](double value, double noise) { return value + step() * noise; };
  return castElements(zipWith(move, wide(x), x.noise), x.tensor.dtype());
}

} // namespace glassine::noise
