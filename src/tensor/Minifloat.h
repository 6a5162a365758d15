#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace glassine {

/// The layout of a float of fewer than 32 bits. A *code* is its bits without the sign.
struct FloatFormat {
  /// Which bit patterns are not finite.
  enum class Specials : uint8_t {
    /// The highest exponent holds infinity and NaNs.
    Ieee,
    /// The highest code is NaN.
    HighestIsNaN,
    /// What would be negative zero is NaN.
    NegativeZeroIsNaN,
    None
  };

  int exponentBits, mantissaBits, bias;
  Specials specials;

  /// With no mantissa it holds the powers of two alone: no sign, no zero and no denormals.
  constexpr bool isScale() const { return mantissaBits == 0; }
  constexpr int codeMask() const { return (1 << (exponentBits + mantissaBits)) - 1; }
  constexpr int signBit() const { return isScale() ? 0 : codeMask() + 1; }
  constexpr int largestCode() const {
    return codeMask() -
           (specials == Specials::Ieee ? 1 << mantissaBits : specials == Specials::HighestIsNaN);
  }
  /// The bits of a positive NaN. A format without one gives negative zero, as ml_dtypes does.
  constexpr int nanBits() const {
    return specials == Specials::Ieee           ? largestCode() + 1 + (1 << (mantissaBits - 1))
           : specials == Specials::HighestIsNaN ? codeMask()
                                                : signBit();
  }
  /// The bits for a positive number that is too large: infinity, else NaN, else the largest.
  constexpr int overflowBits() const { return largestCode() + (specials != Specials::None); }

  static constexpr double powerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }
  constexpr double smallestNormal() const { return powerOfTwo(!isScale() - bias); }
  /// The value of a code that is finite.
  constexpr double valueOf(int code) const {
    if (isScale())
      return powerOfTwo(code - bias);
    int field = std::max(code >> mantissaBits, 1);
    return (code - ((field - 1) << mantissaBits)) * powerOfTwo(field - bias - mantissaBits);
  }
  constexpr double largest() const { return valueOf(largestCode()); }
};

/// A float of fewer than 32 bits. It only converts: arithmetic is done in `float` and rounded back.
template <FloatFormat Format>
class Minifloat {
  using Specials = FloatFormat::Specials;

public:
  using Wide = float;
  static constexpr FloatFormat format = Format;
  static constexpr int bitCount = format.exponentBits + format.mantissaBits + !format.isScale();

  Minifloat() = default;

  /// Rounds once, to nearest even, and does not saturate.
  explicit Minifloat(double value) {
    if (std::isnan(value) || (format.isScale() && value <= 0)) {
      bits = format.nanBits() | (std::signbit(value) ? format.signBit() : 0);
      return;
    }
    int code = nearestCode(std::fabs(value));
    bool hasSign =
        std::signbit(value) && (code != 0 || format.specials != Specials::NegativeZeroIsNaN);
    bits = (code > format.largestCode() ? format.overflowBits() : code) |
           (hasSign ? format.signBit() : 0);
  }

  explicit operator float() const {
    int code = bits & format.codeMask();
    double magnitude = format.valueOf(code);
    if (code > format.largestCode())
      magnitude =
          format.specials == Specials::Ieee && code == format.overflowBits() ? INFINITY : NAN;
    if (format.specials == Specials::NegativeZeroIsNaN && bits == format.nanBits())
      return NAN;
    return static_cast<float>(bits & format.signBit() ? -magnitude : magnitude);
  }

private:
  /// The code nearest to the magnitude, as if the exponent had no upper bound.
  static int nearestCode(double magnitude) {
    magnitude = std::min(magnitude, 4 * format.largest());
    int exponent = static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023;
    exponent = std::max(exponent, !format.isScale() - format.bias);
    // The implicit leading one, and any carry from rounding, land in the exponent field.
    auto mantissa = static_cast<int>(
        std::rint(magnitude * FloatFormat::powerOfTwo(format.mantissaBits - exponent)));
    return std::max(((exponent + format.bias - 1) << format.mantissaBits) + mantissa, 0);
  }

  std::conditional_t<(bitCount > 8), uint16_t, uint8_t> bits = 0;
};

using Float16 = Minifloat<FloatFormat{5, 10, 15, FloatFormat::Specials::Ieee}>;
using BFloat16 = Minifloat<FloatFormat{8, 7, 127, FloatFormat::Specials::Ieee}>;
using Float8E4M3FN = Minifloat<FloatFormat{4, 3, 7, FloatFormat::Specials::HighestIsNaN}>;
using Float8E4M3FNUZ = Minifloat<FloatFormat{4, 3, 8, FloatFormat::Specials::NegativeZeroIsNaN}>;
using Float8E5M2 = Minifloat<FloatFormat{5, 2, 15, FloatFormat::Specials::Ieee}>;
using Float8E5M2FNUZ = Minifloat<FloatFormat{5, 2, 16, FloatFormat::Specials::NegativeZeroIsNaN}>;
using Float8E8M0 = Minifloat<FloatFormat{8, 0, 127, FloatFormat::Specials::HighestIsNaN}>;
using Float6E2M3 = Minifloat<FloatFormat{2, 3, 1, FloatFormat::Specials::None}>;
using Float6E3M2 = Minifloat<FloatFormat{3, 2, 3, FloatFormat::Specials::None}>;
using Float4E2M1 = Minifloat<FloatFormat{2, 1, 1, FloatFormat::Specials::None}>;

} // namespace glassine
