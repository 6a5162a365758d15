#pragma once

#include <cstdint>

namespace glassine {

/// An integer in the low bits of a byte, whose other bits mean nothing. It only converts.
template <int Bits, typename WideInteger>
class Miniint {
public:
  using Wide = WideInteger;
  static constexpr int bitCount = Bits;

  Miniint() = default;
  /// A value out of range wraps around.
  explicit Miniint(Wide value) : bits(value & ((1 << Bits) - 1)) {}
  explicit operator Wide() const { return static_cast<Wide>(bits << (8 - Bits)) >> (8 - Bits); }

private:
  uint8_t bits = 0;
};

using Int4 = Miniint<4, int8_t>;
using UInt4 = Miniint<4, uint8_t>;
using Int2 = Miniint<2, int8_t>;
using UInt2 = Miniint<2, uint8_t>;

} // namespace glassine
