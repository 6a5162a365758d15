#pragma once

#include "ir/Dialect.h"

namespace glassine {

/// What one step of a tile does: each lane multiplies `group` neighbouring values of a row with as
/// many of its own column, and adds the products to its sum.
///
/// `ShortSums` first adds products in 16 bits, as x86 must without VNNI. The even and the odd pair
/// of each group saturate there, and their sums over all the steps of one `gl.dot` wrap. It is
/// exact only for weights that plan/ShortSums.h has made safe. The other integer kinds always are.
/// The swapped kinds are the same instructions with the weights as the unsigned operand.
struct Dot {
  /// `Fma` is the only kind that takes any type, which is `sum` for both operands.
  static Dot of(DotKind kind, DType sum = DType::F32) {
    using enum DType;
    switch (kind) {
    case DotKind::Bf16Pairs:
      return {kind, BF16, BF16, F32, 2};
    case DotKind::U8Quads:
    case DotKind::ShortSums:
      return {kind, U8, I8, I32, 4};
    case DotKind::SwappedQuads:
    case DotKind::SwappedShortSums:
      return {kind, I8, U8, I32, 4};
    case DotKind::S8Quads:
      return {kind, I8, I8, I32, 4};
    case DotKind::S16Pairs:
      return {kind, I16, I8, I32, 2};
    case DotKind::S16:
      return {kind, I16, I8, I32, 1};
    case DotKind::Fma:
      break;
    }
    return {kind, sum, sum, sum, 1};
  }

  bool hasShortSums() const {
    return kind == DotKind::ShortSums || kind == DotKind::SwappedShortSums;
  }

  DotKind kind;
  DType left, right, sum;
  int64_t group;
};

/// What is added to each value of a byte type to bring it into the range of `packed`.
inline int64_t offsetInto(DType packed, DType own) {
  if (own == DType::U8 && packed == DType::I8)
    return -128;
  return own == DType::I8 && packed == DType::U8 ? 128 : 0;
}

} // namespace glassine
