// The part of `Number` that goes between registers and the bits that memory holds.

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Upstream.h"

namespace glassine {

using Specials = FloatFormat::Specials;

constexpr int float32MantissaBits = 23, float32Bias = 127;

/// What moves a code from its own exponent's bias to float32's.
static int rebiasing(FloatFormat format) {
  return (float32Bias - format.bias) << format.mantissaBits;
}

/// The float32 that the low bits of a uint32 stand for.
static Number decodeSmallFloat(const Number &bits, FloatFormat format) {
  Number code = bits & format.codeMask();
  Number value = ((code + rebiasing(format)) << (float32MantissaBits - format.mantissaBits))
                     .bitsAs(DType::F32);
  Number denormal = format.isScale() ? value.like(format.valueOf(0))
                                     : code.to(DType::I32).to(DType::F32) * format.valueOf(1);
  value = select(code < (1 << format.mantissaBits), denormal, value);
  if (format.largestCode() < format.codeMask())
    value = select(format.largestCode() < code, value.like(NAN), value);
  if (format.specials == Specials::Ieee)
    value = select(equal(code, format.overflowBits()), value.like(INFINITY), value);
  value = select(equal(bits & format.signBit(), 0), value, value.apply(ScalarFn::Neg));
  if (format.specials == Specials::NegativeZeroIsNaN)
    value = select(equal(bits, format.nanBits()), value.like(NAN), value);
  return value;
}

/// The bits, in a uint32, of a float32 that is rounded as `Minifloat` rounds it.
static Number encodeSmallFloat(const Number &value, FloatFormat format) {
  int dropped = float32MantissaBits - format.mantissaBits;
  Number magnitude = value.apply(ScalarFn::Abs), bits = magnitude.bitsAs(DType::U32);
  // A scale's significand is always odd, so its ties go up.
  Number isOdd = format.isScale() ? bits.like(1) : (bits >> dropped) & 1;
  Number code = ((bits + ((1 << (dropped - 1)) - 1) + isOdd) >> dropped) - rebiasing(format);
  if (format.isScale()) {
    code = select(magnitude < 1.5 * format.valueOf(0), code.like(0), code);
  } else {
    Number denormal = (magnitude * (1 / format.valueOf(1))).apply(ScalarFn::Round);
    code =
        select(magnitude < format.smallestNormal(), denormal.to(DType::I32).to(DType::U32), code);
  }
  code = Number::apply(ScalarFn::Min, {code, code.like(format.overflowBits())});
  Number isInvalid = value.apply(ScalarFn::IsNaN);
  code = select(format.isScale() ? isInvalid | (value <= 0) : isInvalid,
                code.like(format.nanBits()), code);
  Number withSign = code | (value.bitsAs(DType::U32) >> 31) * format.signBit();
  return format.specials == Specials::NegativeZeroIsNaN ? select(equal(code, 0), code, withSign)
                                                        : withSign;
}

DType Number::storedAs(DType dtype) {
  if (dtype != DType::Bool && widened(dtype) == dtype)
    return dtype;
  return byteWidth(dtype) == 1 ? DType::U8 : DType::U16;
}

Number Number::decoded(DType dtype) const {
  if (widened(dtype) == dtype)
    return to(dtype);
  if (isInteger(dtype)) {
    auto unused = static_cast<double>(8 - bitWidth(dtype));
    return ((bitsAs(widened(dtype)) << unused) >> unused).bitsAs(dtype);
  }
  Value wide;
  if (dtype == DType::BF16) {
    wide = (to(DType::U32) << 16).bitsAs(dtype).value();
  } else if (dtype == DType::F16) {
    mlir::Type half = Emitter::vectorOf(emitter->builder.getF16Type(), width());
    Value narrow = emitter->make<arith::BitcastOp>(half, ssa);
    wide = emitter->make<arith::ExtFOp>(registersFor(dtype), narrow);
  } else {
    wide = decodeSmallFloat(to(DType::U32), *formatOf(dtype)).value();
  }
  emitter->encodings[{wide, dtype}] = ssa;
  return {*emitter, dtype, wide};
}

Number Number::encoded(DType dtype) const {
  if (widened(dtype) == dtype)
    return to(storedAs(dtype));
  if (isInteger(dtype))
    return bitsAs(DType::U8) & ((1 << bitWidth(dtype)) - 1);
  if (Value bits = emitter->encodings.lookup({ssa, dtype}))
    return {*emitter, storedAs(dtype), bits};
  if (dtype == DType::BF16) {
    Number bits = bitsAs(DType::U32);
    Number nearestEven = bits + 0x7fff + ((bits >> 16) & 1);
    return (select(apply(ScalarFn::IsNaN), bits | 0x400000, nearestEven) >> 16).to(DType::U16);
  }
  if (dtype != DType::F16)
    return encodeSmallFloat(bitsAs(DType::F32), *formatOf(dtype)).to(DType::U8);
  Value half = emitter->make<arith::TruncFOp>(
      Emitter::vectorOf(emitter->builder.getF16Type(), width()), ssa);
  return {*emitter, DType::U16, emitter->make<arith::BitcastOp>(registersFor(DType::U16), half)};
}

Number Number::bitCast(DType dtype) const {
  if (!emitter->expands)
    return deferred(ScalarFn::BitCast, *this, dtype);
  return encoded(elementType).bitsAs(storedAs(dtype)).decoded(dtype);
}

} // namespace glassine
