#pragma once

#include "ir/Dialect.h"

#include <cmath>
#include <limits>
#include <numbers>

/// The meaning of every `ScalarFn`, which generated code follows too. A function of a narrow type
/// is that of its wide type, converted back once.
namespace glassine::scalar {

/// Integer arithmetic is done modulo 2^64 and then cut to the type, so it wraps.
template <typename T>
auto ring(T x) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<uint64_t>(x);
  else
    return x;
}

template <typename T>
bool isNaN(T x) {
  if constexpr (std::is_floating_point_v<T>)
    return std::isnan(x);
  return false;
}

//===--- Conversions ------------------------------------------------------------------------===//

/// Truncates and saturates, and gives 0 for NaN.
template <typename Integer, typename Float>
Integer saturate(Float x) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(x))
    return 0;
  if (x <= static_cast<Float>(Limits::min()))
    return Limits::min();
  return x >= static_cast<Float>(Limits::max()) ? Limits::max() : static_cast<Integer>(x);
}

template <typename To, typename From>
To convert(From x) {
  if constexpr (isNarrow<From>)
    return convert<To>(static_cast<Widened<From>>(x));
  else if constexpr (isNarrow<To> && !isMinifloat<To>)
    return To(convert<Widened<To>>(x));
  else if constexpr (std::is_same_v<To, bool>)
    return x != 0;
  else if constexpr (isMinifloat<To> && std::is_integral_v<From>)
    return To(static_cast<float>(x));
  else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>)
    // As in C and NumPy, narrow integers are reached through int32, and so wrap.
    return static_cast<To>(saturate<std::conditional_t<(sizeof(To) < 4), int32_t, To>>(x));
  else
    return static_cast<To>(x);
}

inline float dequantize(float value, float scale, float zero) { return (value - zero) * scale; }

/// The result is a whole number in [least, greatest]. ONNX leaves NaN open, and ONNX Runtime makes
/// it the lowest integer. That case arises where its quantiser gives a mask an infinite scale.
inline float quantize(float x, float scale, float zero, float least, float greatest) {
  float value = std::nearbyint(x / scale) + zero;
  return value > least ? std::min(value, greatest) : least;
}

//===--- Arithmetic -------------------------------------------------------------------------===//

template <typename T>
T add(T a, T b) {
  return static_cast<T>(ring(a) + ring(b));
}

template <typename T>
T sub(T a, T b) {
  return static_cast<T>(ring(a) - ring(b));
}

template <typename T>
T mul(T a, T b) {
  return static_cast<T>(ring(a) * ring(b));
}

template <typename T>
T neg(T x) {
  return static_cast<T>(-ring(x));
}

template <typename T>
T abs(T x) {
  if constexpr (std::is_floating_point_v<T>)
    return std::fabs(x);
  return x < 0 ? neg(x) : x;
}

/// NaN and both zeros are their own sign.
template <typename T>
T sign(T x) {
  return x > 0 ? T(1) : x < 0 ? T(-1) : x;
}

/// Integers truncate. An integer divisor of zero fails the run, so the 0 here is never seen.
template <typename T>
T div(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0)
      return 0;
    if (std::is_signed_v<T> && b == T(-1))
      return neg(a);
  }
  return static_cast<T>(a / b);
}

/// The remainder with the dividend's sign.
template <typename T>
T rem(T a, T b) {
  if constexpr (std::is_floating_point_v<T>)
    return std::fmod(a, b);
  return sub(a, mul(div(a, b), b));
}

/// The remainder with the divisor's sign, even if it is a zero.
template <typename T>
T mod(T a, T b) {
  T r = rem(a, b);
  if constexpr (std::is_floating_point_v<T>)
    if (r == 0)
      return std::copysign(r, b);
  return r != 0 && (r < 0) != (b < 0) ? add(r, b) : r;
}

template <typename T>
T pow(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    // A negative power is a fraction, which truncates to 0, unless the base is 1 or -1.
    if (exponent < 0 && abs(base) != 1)
      return 0;
    T result = 1;
    for (uint64_t bits = ring(exponent); bits != 0; bits >>= 1, base = mul(base, base))
      if (bits & 1)
        result = mul(result, base);
    return result;
  }
}

template <typename T>
T min(T a, T b) {
  return b < a || isNaN(b) ? b : a;
}

template <typename T>
T max(T a, T b) {
  return a < b || isNaN(b) ? b : a;
}

// The amount of a shift counts as unsigned, and one of the width or more shifts every bit out.

template <typename T>
T shiftLeft(T x, T amount) {
  return ring(amount) < 8 * sizeof(T) ? static_cast<T>(ring(x) << amount) : T(0);
}

template <typename T>
T shiftRight(T x, T amount) {
  return ring(amount) < 8 * sizeof(T) ? static_cast<T>(x >> amount) : x < 0 ? T(-1) : T(0);
}

//===--- The table --------------------------------------------------------------------------===//
// Each `visit` function calls `use` with `fn` as a function of elements of type `T`. Which of them
// takes `fn` for which types is settled by `resultDType`.

template <typename T, typename Use>
decltype(auto) visitFloatFn(ScalarFn fn, Use use) {
  constexpr T half = 0.5, one = 1;
  switch (fn) {
#define GLASSINE_CASE(name, expression)                                                            \
  case ScalarFn::name:                                                                             \
    return use([](T x) { return expression; });
    GLASSINE_CASE(IsNaN, std::isnan(x))
    GLASSINE_CASE(Floor, std::floor(x))
    GLASSINE_CASE(Ceil, std::ceil(x))
    GLASSINE_CASE(Round, std::nearbyint(x))
    GLASSINE_CASE(Sqrt, std::sqrt(x))
    GLASSINE_CASE(Exp, std::exp(x))
    GLASSINE_CASE(Expm1, std::expm1(x))
    GLASSINE_CASE(Log, std::log(x))
    GLASSINE_CASE(Log1p, std::log1p(x))
    GLASSINE_CASE(Erf, std::erf(x))
    GLASSINE_CASE(Sin, std::sin(x))
    GLASSINE_CASE(Cos, std::cos(x))
    GLASSINE_CASE(Tan, std::tan(x))
    GLASSINE_CASE(Asin, std::asin(x))
    GLASSINE_CASE(Acos, std::acos(x))
    GLASSINE_CASE(Atan, std::atan(x))
    GLASSINE_CASE(Sinh, std::sinh(x))
    GLASSINE_CASE(Cosh, std::cosh(x))
    GLASSINE_CASE(Tanh, std::tanh(x))
    GLASSINE_CASE(Asinh, std::asinh(x))
    GLASSINE_CASE(Acosh, std::acosh(x))
    GLASSINE_CASE(Atanh, std::atanh(x))
    GLASSINE_CASE(Sigmoid, one / (one + std::exp(-x)))
    GLASSINE_CASE(Gelu, half * x * (one + std::erf(x / std::numbers::sqrt2_v<T>)))
    // The constant is sqrt(2 / pi).
    GLASSINE_CASE(GeluTanh,
                  half * x *
                      (one + std::tanh(T(0.7978845608028654) * (x + T(0.044715) * x * x * x))))
#undef GLASSINE_CASE
  default:
    llvm_unreachable("not a function of floats");
  }
}

template <typename T, typename Use>
decltype(auto) visitBitsFn(ScalarFn fn, Use use) {
  switch (fn) {
  case ScalarFn::Not:
    // Every bit of an integer, but only the lowest of a bool.
    return use([](T x) { return static_cast<T>(x ^ T(-1)); });
  case ScalarFn::And:
    return use([](T a, T b) { return static_cast<T>(a & b); });
  case ScalarFn::Or:
    return use([](T a, T b) { return static_cast<T>(a | b); });
  case ScalarFn::Xor:
    return use([](T a, T b) { return static_cast<T>(a ^ b); });
  default:
    llvm_unreachable("not a function of bits");
  }
}

template <typename T, typename Use>
decltype(auto) visitNumberFn(ScalarFn fn, Use use) {
  switch (fn) {
  case ScalarFn::Neg:
    return use([](T x) { return neg(x); });
  case ScalarFn::Abs:
    return use([](T x) { return abs(x); });
  case ScalarFn::Sign:
    return use([](T x) { return sign(x); });
#define GLASSINE_CASE(name, expression)                                                            \
  case ScalarFn::name:                                                                             \
    return use([](T a, T b) { return expression; });
    GLASSINE_CASE(Add, add(a, b))
    GLASSINE_CASE(Sub, sub(a, b))
    GLASSINE_CASE(Mul, mul(a, b))
    GLASSINE_CASE(Div, div(a, b))
    GLASSINE_CASE(Mod, mod(a, b))
    GLASSINE_CASE(Rem, rem(a, b))
    GLASSINE_CASE(Pow, pow(a, b))
    GLASSINE_CASE(Less, a < b)
    GLASSINE_CASE(LessEqual, a <= b)
#undef GLASSINE_CASE
  default:
    break;
  }
  if constexpr (std::is_floating_point_v<T>)
    return visitFloatFn<T>(fn, use);
  else if (fn == ScalarFn::ShiftLeft)
    return use([](T x, T amount) { return shiftLeft(x, amount); });
  else if (fn == ScalarFn::ShiftRight)
    return use([](T x, T amount) { return shiftRight(x, amount); });
  else
    return visitBitsFn<T>(fn, use);
}

/// Visits any function but the casts and quantisation. `T` must not be a narrow type.
template <typename T, typename Use>
decltype(auto) visitFn(ScalarFn fn, Use use) {
  switch (fn) {
  case ScalarFn::Select:
    return use([](bool condition, T a, T b) { return condition ? a : b; });
  case ScalarFn::Equal:
    return use([](T a, T b) { return a == b; });
  case ScalarFn::Min:
    return use([](T a, T b) { return min(a, b); });
  case ScalarFn::Max:
    return use([](T a, T b) { return max(a, b); });
  default:
    if constexpr (std::is_same_v<T, bool>)
      return visitBitsFn<T>(fn, use);
    else
      return visitNumberFn<T>(fn, use);
  }
}

} // namespace glassine::scalar
