// The code for each ScalarFn. It must agree with interp/Scalar.h, which defines them.

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Upstream.h"
#include "ir/ScalarFn.h"
#include "support/Error.h"

#include "mlir/IR/Matchers.h"

#include <numbers>

namespace glassine {

/// Emits a function of one or two operands whose type needs no rounding.
class ScalarEmitter {
public:
  explicit ScalarEmitter(ArrayRef<Number> operands)
      : emitter(*operands.front().emitter), a(operands.front()), b(operands.back()) {}

  Number ofFloats(ScalarFn fn) {
    using enum ScalarFn;
    using Predicate = arith::CmpFPredicate;
    switch (fn) {
    case Neg:
      return unary<arith::NegFOp>();
    case Abs:
      return unary<math::AbsFOp>();
    case Sign:
      return select(0 < a, a.like(1), select(a < 0, a.like(-1), a));
    case Add:
      return binary<arith::AddFOp>();
    case Sub:
      return binary<arith::SubFOp>();
    case Mul:
      return binary<arith::MulFOp>();
    case Div:
      return binary<arith::DivFOp>();
    case Rem:
      return binary<arith::RemFOp>();
    case Mod:
      return modulo();
    case Pow:
      return binary<math::PowFOp>();
    case Min:
      return pickSecondIf(b < a);
    case Max:
      return pickSecondIf(a < b);
    case Equal:
      return compare<arith::CmpFOp>(Predicate::OEQ);
    case Less:
      return compare<arith::CmpFOp>(Predicate::OLT);
    case LessEqual:
      return compare<arith::CmpFOp>(Predicate::OLE);
    case IsNaN:
      return compare<arith::CmpFOp>(Predicate::UNO);
    case Sigmoid:
      return 1 / (1 + a.apply(Neg).apply(Exp));
    case Gelu:
      return 0.5 * a * (1 + (a * (1 / std::numbers::sqrt2)).apply(Erf));
    case GeluTanh:
      return 0.5 * a *
             (1 + (std::sqrt(2 / std::numbers::pi) * (a + 0.044715 * a * a * a)).apply(Tanh));
    default:
      return ofMathDialect(fn);
    }
  }

  Number ofIntegers(ScalarFn fn) {
    using enum ScalarFn;
    using Predicate = arith::CmpIPredicate;
    bool sign = isSigned(a.dtype());
    switch (fn) {
    case Neg:
      return 0 - a;
    case Abs:
      return select(a < 0, 0 - a, a);
    case Sign:
      return (0 < a).to(a.dtype()) - (a < 0).to(a.dtype());
    case Add:
      return binary<arith::AddIOp>();
    case Sub:
      return binary<arith::SubIOp>();
    case Mul:
      return binary<arith::MulIOp>();
    case Div:
      return sign ? signedDivision<arith::DivSIOp>(0 - a) : binary<arith::DivUIOp>();
    case Rem:
      return sign ? signedDivision<arith::RemSIOp>(a.like(0)) : binary<arith::RemUIOp>();
    case Mod:
      return modulo();
    case Pow:
      return power();
    case Min:
      return sign ? binary<arith::MinSIOp>() : binary<arith::MinUIOp>();
    case Max:
      return sign ? binary<arith::MaxSIOp>() : binary<arith::MaxUIOp>();
    case Equal:
      return compare<arith::CmpIOp>(Predicate::eq);
    case Less:
      return compare<arith::CmpIOp>(sign ? Predicate::slt : Predicate::ult);
    case LessEqual:
      return compare<arith::CmpIOp>(sign ? Predicate::sle : Predicate::ule);
    case Not:
      return a ^ -1;
    case And:
      return binary<arith::AndIOp>();
    case Or:
      return binary<arith::OrIOp>();
    case Xor:
      return binary<arith::XOrIOp>();
    case ShiftLeft:
      return shift<arith::ShLIOp>(a.like(0));
    case ShiftRight:
      return sign ? shift<arith::ShRSIOp>(0 - (a < 0).to(a.dtype()))
                  : shift<arith::ShRUIOp>(a.like(0));
    default:
      fail<InternalError>("no integer code for {0}", stringifyScalarFn(fn));
    }
  }

private:
  template <typename Op>
  Number unary() {
    return a.with(emitter.make<Op>(a.ssa));
  }

  template <typename Op>
  Number binary() {
    return a.with(emitter.make<Op>(a.ssa, b.ssa));
  }

  template <typename Op, typename Predicate>
  Number compare(Predicate predicate) {
    return {emitter, DType::Bool, emitter.make<Op>(predicate, a.ssa, b.ssa)};
  }

  /// The functions that stay single ops of the `math` dialect through the `loops` stage.
  Number ofMathDialect(ScalarFn fn) {
    switch (fn) {
#define GLASSINE_CASE(name, Op)                                                                    \
  case ScalarFn::name:                                                                             \
    return unary<math::Op>()
      GLASSINE_CASE(Floor, FloorOp);
      GLASSINE_CASE(Ceil, CeilOp);
      GLASSINE_CASE(Round, RoundEvenOp);
      GLASSINE_CASE(Sqrt, SqrtOp);
      GLASSINE_CASE(Exp, ExpOp);
      GLASSINE_CASE(Expm1, ExpM1Op);
      GLASSINE_CASE(Log, LogOp);
      GLASSINE_CASE(Log1p, Log1pOp);
      GLASSINE_CASE(Erf, ErfOp);
      GLASSINE_CASE(Sin, SinOp);
      GLASSINE_CASE(Cos, CosOp);
      GLASSINE_CASE(Tan, TanOp);
      GLASSINE_CASE(Asin, AsinOp);
      GLASSINE_CASE(Acos, AcosOp);
      GLASSINE_CASE(Atan, AtanOp);
      GLASSINE_CASE(Sinh, SinhOp);
      GLASSINE_CASE(Cosh, CoshOp);
      GLASSINE_CASE(Tanh, TanhOp);
      GLASSINE_CASE(Asinh, AsinhOp);
      GLASSINE_CASE(Acosh, AcoshOp);
      GLASSINE_CASE(Atanh, AtanhOp);
#undef GLASSINE_CASE
    default:
      fail<InternalError>("no float code for {0}", stringifyScalarFn(fn));
    }
  }

  /// A NaN in either operand wins. Against a constant that needs no test, as in Relu, this is one
  /// instruction.
  Number pickSecondIf(const Number &condition) {
    llvm::APFloat constant(0.0);
    if (mlir::matchPattern(b.ssa, mlir::m_ConstantFloat(&constant)) && !constant.isNaN())
      return select(condition, b, a);
    // The sum is that NaN. It keeps LLVM from merging the selections, of which the inner is then
    // one instruction.
    return select(b.apply(ScalarFn::IsNaN), b + b, select(condition, b, a));
  }

  /// The remainder with the divisor's sign.
  Number modulo() {
    Number remainder = Number::apply(ScalarFn::Rem, {a, b});
    Number signsDiffer = ((remainder < 0) & (0 < b)) | ((0 < remainder) & (b < 0));
    if (isFloat(a.dtype()))
      remainder = select(equal(remainder, 0), select(b < 0, a.like(-0.0), a.like(0)), remainder);
    return select(signsDiffer, remainder + b, remainder);
  }

  /// Avoids dividing by -1, which traps for the lowest integer.
  template <typename Op>
  Number signedDivision(const Number &byMinusOne) {
    Number isMinusOne = equal(b, -1);
    Number divisor = select(isMinusOne, b.like(1), b);
    return select(isMinusOne, byMinusOne, a.with(emitter.make<Op>(a.ssa, divisor.ssa)));
  }

  template <typename Op>
  Number shift(const Number &allShiftedOut) {
    auto bits = static_cast<double>(8 * byteWidth(a.dtype()));
    Value fits = emitter.make<arith::CmpIOp>(arith::CmpIPredicate::ult, b.ssa, b.like(bits).ssa);
    return binary<Op>().where(fits, allShiftedOut);
  }

  Number power() {
    Values last = emitter.loop(
        0, 8 * byteWidth(a.dtype()), 1, {a.like(1).ssa, a.ssa, b.ssa}, [&](Index, const Values &v) {
          Number result = a.with(v[0]), base = a.with(v[1]), exponent = a.with(v[2]);
          return Values{select(equal(exponent & 1, 1), result * base, result).ssa,
                        (base * base).ssa, (exponent >> 1).ssa};
        });
    // Only 1 and -1 have integer reciprocals, and squaring gets those right.
    Number vanishes = (b < 0) & equal(a.apply(ScalarFn::Abs), 1).apply(ScalarFn::Not);
    return select(vanishes, a.like(0), a.with(last[0]));
  }

  Emitter &emitter;
  Number a, b;
};

/// Whether one upstream op does exactly that. None tells signed from unsigned integers by type.
static bool isSingleOp(ScalarFn fn, DType dtype) {
  using enum ScalarFn;
  return (dtype == DType::F32 || dtype == DType::F64) &&
         !llvm::is_contained({Sign, Mod, Min, Max, Sigmoid, Gelu, GeluTanh}, fn);
}

Number Number::apply(ScalarFn fn, ArrayRef<Number> operands) {
  if (fn == ScalarFn::Select)
    return select(operands[0], operands[1], operands[2]);
  DType dtype = operands.front().dtype();
  if (!operands.front().emitter->expands && !isSingleOp(fn, dtype))
    return deferred(fn, operands, resultDType(fn, SmallVector<DType>(operands.size(), dtype), {}));
  if (widened(dtype) != dtype) {
    Number result = apply(fn, llvm::map_to_vector(operands, [](const Number &operand) {
                            return operand.to(widened(operand.dtype()));
                          }));
    return result.dtype() == DType::Bool ? result : result.to(dtype);
  }
  ScalarEmitter scalar(operands);
  return isFloat(dtype) ? scalar.ofFloats(fn) : scalar.ofIntegers(fn);
}

} // namespace glassine
