#pragma once

#include "codegen/emit/Emitter.h"

namespace glassine {

/// A scalar or vector of generated code, with the element type that gives its bits their meaning.
/// Narrow types are held as their wide ones, and bools as bits. Each operation is the `ScalarFn` of
/// that name, as the interpreter defines it, and so rounds to the element type.
class Number {
public:
  Number() = default;
  Number(Emitter &emitter, DType dtype, Value value)
      : emitter(&emitter), elementType(dtype), ssa(value) {}

  /// A rank-0 tensor's element, in every lane.
  static Number constant(Emitter &emitter, const Tensor &scalar, int64_t width);
  static Number read(Emitter &emitter, const Address &address, DType dtype, Lanes lanes);
  void write(const Address &address, Lanes lanes) const;

  /// The type of the elements in memory: an integer for bools and narrow types, since LLVM lowers
  /// some of those not at all, and others differently by CPU.
  static DType storedAs(DType dtype);
  /// Conversions to and from the type in memory. Encoding rounds a float32 to a narrow type.
  Number encoded(DType dtype) const;
  Number decoded(DType dtype) const;

  /// Applies any function but the casts and quantisation. An integer divisor must not be zero.
  static Number apply(ScalarFn fn, ArrayRef<Number> operands);
  Number apply(ScalarFn fn) const { return apply(fn, *this); }
  Number to(DType dtype) const;
  Number bitCast(DType dtype) const;
  /// The int32 of a float that is known to be whole and in range, which spares `to` its tests.
  Number wholeNumber() const;
  /// `ScalarFn::Quantize` of float32, where the zero point has been converted to float32 too.
  Number quantized(const Number &scale, const Number &zero, DType dtype) const;

  /// A constant of this type and width.
  Number like(double value) const;
  Number splat(int64_t width) const { return with(emitter->splat(ssa, width)); }
  /// Another value of this element type.
  Number with(Value value) const { return {*emitter, elementType, value}; }
  /// The bits in the registers, as another type that has as many there.
  Number bitsAs(DType dtype) const;

  /// This number in the lanes where `condition` holds or is null, and `otherwise` in the rest.
  Number where(Value condition, const Number &otherwise) const;
  /// `this * factor + addend`, rounded once if `fused`.
  Number mulAdd(const Number &factor, const Number &addend, bool fused) const;
  /// These sums, after a step of the dot product for each of `lefts`: see ir/ops/Dots.h.
  Number plusDot(DotKind kind, ArrayRef<Number> lefts, ArrayRef<Number> rights) const;
  /// Combines the lanes pairwise into a scalar.
  Number acrossLanes(function_ref<Number(Number, Number)> combine) const;
  Number lane(Index index) const;
  /// A vector of `count` lanes, each of which is this one's lane `source(lane)`.
  Number shuffled(int64_t count, function_ref<int64_t(int64_t)> source) const;

  Value value() const { return ssa; }
  DType dtype() const { return elementType; }
  int64_t width() const { return Emitter::widthOf(ssa); }
  /// The type that holds as many lanes of `dtype`.
  mlir::Type registersFor(DType dtype) const;
  explicit operator bool() const { return static_cast<bool>(ssa); }

private:
  friend class ScalarEmitter;

  /// The function as one op, for lowering to expand.
  static Number deferred(ScalarFn fn, ArrayRef<Number> operands, DType result);

  Emitter *emitter = nullptr;
  DType elementType = DType::F32;
  Value ssa;
};

#define GLASSINE_OPERATOR(symbol, fn)                                                              \
  inline Number operator symbol(const Number &a, const Number &b) {                                \
    return Number::apply(ScalarFn::fn, {a, b});                                                    \
  }                                                                                                \
  inline Number operator symbol(const Number &a, double b) { return a symbol a.like(b); }          \
  inline Number operator symbol(double a, const Number &b) { return b.like(a) symbol b; }
GLASSINE_OPERATOR(+, Add)
GLASSINE_OPERATOR(-, Sub)
GLASSINE_OPERATOR(*, Mul)
GLASSINE_OPERATOR(/, Div)
GLASSINE_OPERATOR(<, Less)
GLASSINE_OPERATOR(<=, LessEqual)
GLASSINE_OPERATOR(&, And)
GLASSINE_OPERATOR(|, Or)
GLASSINE_OPERATOR(^, Xor)
GLASSINE_OPERATOR(<<, ShiftLeft)
GLASSINE_OPERATOR(>>, ShiftRight)
#undef GLASSINE_OPERATOR

inline Number equal(const Number &a, double b) {
  return Number::apply(ScalarFn::Equal, {a, a.like(b)});
}

inline Number select(const Number &condition, const Number &ifTrue, const Number &ifFalse) {
  return ifTrue.where(condition.value(), ifFalse);
}

/// The MLIR type that holds one element of a `Number`.
mlir::Type registerType(MLIRContext *context, DType dtype);

} // namespace glassine
