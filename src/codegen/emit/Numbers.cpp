#include "codegen/emit/Numbers.h"

#include "codegen/emit/Upstream.h"
#include "ir/ScalarFn.h"
#include "ir/ops/LoopOps.h"

namespace glassine {

mlir::Type registerType(MLIRContext *context, DType dtype) {
  mlir::Builder types(context);
  if (isFloat(dtype))
    return dtype == DType::F64 ? mlir::Type(types.getF64Type()) : types.getF32Type();
  return types.getIntegerType(dtype == DType::Bool ? 1 : 8 * byteWidth(dtype));
}

mlir::Type Number::registersFor(DType dtype) const {
  return Emitter::vectorOf(registerType(ssa.getContext(), dtype), width());
}

Number Number::constant(Emitter &emitter, const Tensor &scalar, int64_t width) {
  DType dtype = scalar.dtype();
  mlir::Type type = Emitter::vectorOf(registerType(emitter.builder.getContext(), dtype), width);
  return {emitter, dtype,
          isFloat(dtype) ? emitter.constant(type, scalar.floatAt(0))
                         : emitter.integer(type, scalar.integerAt(0))};
}

Number Number::deferred(ScalarFn fn, ArrayRef<Number> operands, DType result) {
  const Number &first = operands.front();
  return {*first.emitter, result,
          first.emitter->make<ApplyOp>(first.registersFor(result), fn,
                                       llvm::map_to_vector(operands, std::mem_fn(&Number::value)),
                                       first.dtype(), result)};
}

Number Number::like(double value) const { return with(emitter->constant(ssa.getType(), value)); }

Number Number::bitsAs(DType dtype) const {
  mlir::Type type = registersFor(dtype);
  return {*emitter, dtype,
          type == ssa.getType() ? ssa : emitter->make<arith::BitcastOp>(type, ssa)};
}

Number Number::where(Value condition, const Number &otherwise) const {
  return with(emitter->select(condition, ssa, otherwise.ssa));
}

Number Number::mulAdd(const Number &factor, const Number &addend, bool fused) const {
  if (!fused || !isFloat(elementType))
    return addend + *this * factor;
  if (width() == 1)
    return with(emitter->make<math::FmaOp>(ssa, factor.ssa, addend.ssa));
  return with(emitter->make<vector::FMAOp>(ssa, factor.ssa, addend.ssa));
}

Number Number::plusDot(DotKind kind, ArrayRef<Number> lefts, ArrayRef<Number> rights) const {
  auto values = [](ArrayRef<Number> numbers) {
    return llvm::map_to_vector(numbers, std::mem_fn(&Number::value));
  };
  return with(emitter->make<DotOp>(ssa.getType(), kind, ssa, values(lefts), values(rights)));
}

Number Number::acrossLanes(function_ref<Number(Number, Number)> combine) const {
  Number rest = *this;
  for (int64_t half = width() / 2; half > 1; half /= 2) {
    auto part = [&](int64_t first) {
      return rest.shuffled(half, [&](int64_t lane) { return first + lane; });
    };
    rest = combine(part(0), part(half));
  }
  return width() == 1 ? rest : combine(rest.lane(0), rest.lane(1));
}

Number Number::shuffled(int64_t count, function_ref<int64_t(int64_t)> source) const {
  return with(
      emitter->make<vector::ShuffleOp>(ssa, ssa, llvm::map_to_vector(llvm::seq(count), source)));
}

Number Number::lane(Index index) const {
  if (width() == 1)
    return *this;
  if (std::optional<int64_t> position = index.constant())
    return with(emitter->make<vector::ExtractOp>(ssa, *position));
  return with(emitter->make<vector::ExtractOp>(ssa, mlir::OpFoldResult(emitter->value(index))));
}

//===--- Storage ----------------------------------------------------------------------------===//

Number Number::read(Emitter &emitter, const Address &address, DType dtype, Lanes lanes) {
  return {emitter, dtype,
          emitter.read(address, registerType(emitter.builder.getContext(), dtype), lanes)};
}

void Number::write(const Address &address, Lanes lanes) const {
  emitter->write(ssa, address, lanes);
}

//===--- Casts ------------------------------------------------------------------------------===//

/// A float32 that rounds to a narrow type as the float64 itself would, which nearest would not.
static Number roundToOdd(const Number &wide) {
  Number nearest = wide.to(DType::F32), back = nearest.to(DType::F64);
  Number overshoot = (wide.apply(ScalarFn::Abs) < back.apply(ScalarFn::Abs)).to(DType::U32);
  Number inexact = Number::apply(ScalarFn::Equal, {wide, back}).apply(ScalarFn::Not);
  return ((nearest.bitsAs(DType::U32) - overshoot) | inexact.to(DType::U32)).bitsAs(DType::F32);
}

/// Truncates and saturates; NaN gives 0.
static Number floatToInteger(Emitter &emitter, const Number &x, DType dtype) {
  if (byteWidth(dtype) < 4)
    return floatToInteger(emitter, x, DType::I32).to(dtype);
  mlir::Type type = x.registersFor(dtype);
  Number exact(emitter, dtype,
               isSigned(dtype) ? Value(emitter.make<arith::FPToSIOp>(type, x.value()))
                               : emitter.make<arith::FPToUIOp>(type, x.value()));
  double limit = std::ldexp(1.0, static_cast<int>(8 * byteWidth(dtype)) - isSigned(dtype));
  Number lowest = exact.like(isSigned(dtype) ? -limit : 0);
  Number result = select(x <= (isSigned(dtype) ? -limit : 0), lowest, exact);
  result = select(limit <= x, lowest.apply(ScalarFn::Not), result);
  return select(x.apply(ScalarFn::IsNaN), result.like(0), result);
}

Number Number::wholeNumber() const {
  return {*emitter, DType::I32, emitter->make<arith::FPToSIOp>(registersFor(DType::I32), ssa)};
}

Number Number::quantized(const Number &scale, const Number &zero, DType dtype) const {
  if (!emitter->expands)
    return deferred(ScalarFn::Quantize, {*this, scale, zero}, dtype);
  auto [least, greatest] = rangeOf(dtype);
  Number steps = *this / scale, low = least - zero, high = greatest - zero;
  // In this order, a NaN becomes the lowest value.
  steps = select(low < steps, steps, low);
  steps = select(steps < high, steps, high);
  // Adding this leaves the nearest integer in the low bits. The zero point comes after rounding,
  // since an odd one would send ties the other way.
  auto lowBits = [](const Number &x) { return (x + 0x1.8p23).bitsAs(DType::I32); };
  return (lowBits(steps) + lowBits(zero)).to(widened(dtype)).bitsAs(dtype);
}

Number Number::to(DType dtype) const {
  if (dtype == elementType)
    return *this;
  // Only `wholeNumber` makes this op before expansion, and it loses nothing.
  if (auto whole = ssa.getDefiningOp<arith::FPToSIOp>();
      whole && !emitter->expands && dtype == DType::F32)
    return {*emitter, dtype, whole.getIn()};
  if (!emitter->expands)
    return deferred(ScalarFn::Cast, *this, dtype);
  if (dtype == DType::Bool)
    return equal(*this, 0).apply(ScalarFn::Not);
  if (widened(dtype) != dtype)
    return (elementType == DType::F64 && isFloat(dtype) ? roundToOdd(*this) : to(widened(dtype)))
        .encoded(dtype)
        .decoded(dtype);
  if (isFloat(elementType) && !isFloat(dtype))
    return floatToInteger(*emitter, to(widened(elementType)), dtype);

  mlir::Type type = registersFor(dtype);
  auto bitsOf = [](mlir::Type t) { return mlir::getElementTypeOrSelf(t).getIntOrFloatBitWidth(); };
  auto by = [&]<typename Op>() { return Number(*emitter, dtype, emitter->make<Op>(type, ssa)); };
  bool extends = bitsOf(type) > bitsOf(ssa.getType());
  if (type == ssa.getType())
    return {*emitter, dtype, ssa};
  if (isFloat(elementType))
    return extends ? by.operator()<arith::ExtFOp>() : by.operator()<arith::TruncFOp>();
  if (isFloat(dtype))
    return isSigned(elementType) ? by.operator()<arith::SIToFPOp>()
                                 : by.operator()<arith::UIToFPOp>();
  if (!extends)
    return by.operator()<arith::TruncIOp>();
  return isSigned(elementType) ? by.operator()<arith::ExtSIOp>() : by.operator()<arith::ExtUIOp>();
}

} // namespace glassine
