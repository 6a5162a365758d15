#include "ir/ScalarFn.h"

#include "support/Error.h"

#include <limits>

namespace glassine {

namespace {
enum Domain : uint8_t { Floats = 1, Integers = 2, Bools = 4, Numbers = 3, Bits = 6, Anything = 7 };

struct Signature {
  size_t arity;
  Domain domain;
  bool isPredicate = false;
};
} // namespace

static Signature signatureOf(ScalarFn fn) {
  using enum ScalarFn;
  switch (fn) {
  case Cast:
  case BitCast:
    return {1, Anything};
  case Select:
    return {3, Anything};
  case Quantize:
  case Dequantize:
    return {3, Numbers};
  case Neg:
  case Abs:
  case Sign:
    return {1, Numbers};
  case Add:
  case Sub:
  case Mul:
  case Div:
  case Mod:
  case Rem:
  case Pow:
    return {2, Numbers};
  case Min:
  case Max:
    return {2, Anything};
  case Equal:
    return {2, Anything, /*isPredicate=*/true};
  case Less:
  case LessEqual:
    return {2, Numbers, /*isPredicate=*/true};
  case IsNaN:
    return {1, Floats, /*isPredicate=*/true};
  case Not:
    return {1, Bits};
  case And:
  case Or:
  case Xor:
    return {2, Bits};
  case ShiftLeft:
  case ShiftRight:
    return {2, Integers};
  default:
    return {1, Floats};
  }
}

static DType quantizationDType(ScalarFn fn, DType input, DType scale, DType zero) {
  check(scale == DType::F32, "the scale must be float32, not {0}", nameOf(scale));
  if (fn == ScalarFn::Quantize) {
    check(input == DType::F32 && isInteger(zero) && byteWidth(zero) <= 2,
          "{0} cannot be quantised to {1}", nameOf(input), nameOf(zero));
    return zero;
  }
  check(input == zero && (isInteger(zero) || isFloat(zero)),
        "{0} cannot be dequantised with a zero point of {1}", nameOf(input), nameOf(zero));
  return DType::F32;
}

DType resultDType(ScalarFn fn, ArrayRef<DType> operands, DType castTo) {
  Signature signature = signatureOf(fn);
  StringRef name = stringifyScalarFn(fn);
  if (operands.size() != signature.arity)
    fail<ModelError>("{0} takes {1} operands, not {2}", name, signature.arity, operands.size());
  if (fn == ScalarFn::Quantize || fn == ScalarFn::Dequantize)
    return quantizationDType(fn, operands[0], operands[1], operands[2]);
  if (fn == ScalarFn::Select) {
    if (DType condition = operands.consume_front(); condition != DType::Bool)
      fail<ModelError>("the condition must be bool, not {0}", nameOf(condition));
  }
  DType dtype = operands.front();
  if (operands.back() != dtype)
    fail<ModelError>("element types differ: {0} and {1}", nameOf(dtype), nameOf(operands.back()));
  if (fn == ScalarFn::Select && dtype == DType::String)
    return dtype;
  if (changesType(fn))
    check(!isReference(castTo) && (fn == ScalarFn::Cast || byteWidth(castTo) == byteWidth(dtype)),
          "{0} cannot make {1} of {2}", name, nameOf(castTo), nameOf(dtype));
  if (isReference(dtype) || !(signature.domain & (isFloat(dtype)     ? Floats
                                                  : isInteger(dtype) ? Integers
                                                                     : Bools)))
    fail<ModelError>("{0} is not defined for {1}", name, nameOf(dtype));
  return changesType(fn) ? castTo : signature.isPredicate ? DType::Bool : dtype;
}

std::pair<float, float> rangeOf(DType dtype) {
  auto limit = static_cast<float>(1 << (bitWidth(dtype) - isSigned(dtype)));
  return {isSigned(dtype) ? -limit : 0, limit - 1};
}

bool failsOnZero(ScalarFn fn, DType dtype) {
  return isInteger(dtype) && (fn == ScalarFn::Div || fn == ScalarFn::Mod || fn == ScalarFn::Rem);
}

bool isExpensive(ScalarFn fn) {
  // The table lists the transcendental functions last.
  return fn >= ScalarFn::Exp || fn == ScalarFn::Pow || fn == ScalarFn::Mod || fn == ScalarFn::Rem;
}

ScalarFn combinerOf(Reduction kind) {
  switch (kind) {
  case Reduction::Product:
    return ScalarFn::Mul;
  case Reduction::Min:
    return ScalarFn::Min;
  case Reduction::Max:
    return ScalarFn::Max;
  default:
    return ScalarFn::Add;
  }
}

Tensor identityOf(Reduction kind, DType dtype) {
  if (kind != Reduction::Min && kind != Reduction::Max)
    return Tensor::scalar(dtype, kind == Reduction::Product ? 1 : 0);
  return visitDType(dtype, [&]<typename T>() {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_integral_v<T>)
      return Tensor::of<T>({}, kind == Reduction::Min ? Limits::max() : Limits::lowest());
    else
      return Tensor::scalar(dtype, kind == Reduction::Min ? INFINITY : -INFINITY);
  });
}

} // namespace glassine
