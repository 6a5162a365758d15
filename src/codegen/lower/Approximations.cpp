// Coefficients are in ascending order of power. Those that are not plain fractions are minimax fits
// of the relative error.

#include "codegen/lower/Approximations.h"

#include "codegen/emit/Upstream.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace glassine {

using enum ScalarFn;

/// Adding these leaves the nearest integer in the low bits.
constexpr double rounder32 = 0x1.8p23, rounder64 = 0x1.8p52;

static Number signOf(const Number &x) { return x.bitsAs(DType::U32) & 0x80000000; }

static Number withSign(const Number &size, const Number &sign) {
  return (size.bitsAs(DType::U32) ^ sign).bitsAs(DType::F32);
}

/// NaN passes.
static Number clamped(const Number &x, double low, double high) {
  return Number::apply(Min, {Number::apply(Max, {x, x.like(low)}), x.like(high)});
}

/// `value`, unless `x` is so small that a function of slope 1 through 0 rounds to `x` itself.
static Number unlessTiny(const Number &x, const Number &value) {
  return select(x.apply(Abs) < 0x1p-25, x, value);
}

namespace {
class Approximator {
public:
  Approximator(Emitter &emit, const Target &target)
      : emit(emit), target(target), fused(target.hasFma) {}

  Number exp(const Number &x) const {
    // At the lower limit the result is exactly 0 without an underflow, which some CPUs take a
    // hundred cycles over. Masked softmax weights are such.
    auto [n, exponent, r] = reduceByLn2(clamped(x, -176, 89));
    Number result =
        polynomial(r, {1, 1, 0.499999996, 0.166665772, 0.0416668536, 0.00836316214, 0.00139012939});
    if (target.vectorBytes == 64 && x.width() >= 16)
      return select(x < -104, x.like(0), scaled(result, n));
    // 2^n is applied as two factors, so that overflow and gradual underflow happen as they should.
    Number half = exponent >> 1;
    return result * powerOfTwo(half) * powerOfTwo(exponent - half);
  }

  /// exp(x) - 1 = 2^n (exp(r) - 1) + 2^n - 1, which is halved on the way so that 2^n fits.
  Number expm1(const Number &x) const {
    auto [n, exponent, r] = reduceByLn2(clamped(x, -20, 89));
    Number rest =
        polynomial(r, {0.499999982, 0.166665435, 0.0416672004, 0.00836653815, 0.00138825181});
    Number half = powerOfTwo(exponent - 1);
    return unlessTiny(x, (r * r).mulAdd(rest, r, fused).mulAdd(half, half - 0.5, fused) * 2);
  }

  Approximation log(const Number &x) const {
    return {wideLog(x.to(DType::F64)).to(DType::F32), isNotBetween(0, x, INFINITY)};
  }

  Approximation log1p(const Number &x) const {
    return {unlessTiny(x, wideLog(x.to(DType::F64) + 1).to(DType::F32)),
            isNotBetween(-1, x, INFINITY)};
  }

  Approximation pow(const Number &x, const Number &y) const {
    Number exponent = clamped(y.to(DType::F64) * wideLog(x.to(DType::F64)), -110, 110);
    Number shifted =
        exponent.mulAdd(exponent.like(std::numbers::log2e), exponent.like(rounder64), fused);
    Number r = (shifted - rounder64).mulAdd(exponent.like(-std::numbers::ln2), exponent, fused);
    SmallVector<double> series{1};
    while (series.size() < 11)
      series.push_back(series.back() / static_cast<double>(series.size()));
    Number bits = polynomial(r, series).bitsAs(DType::I64) + (shifted.bitsAs(DType::I64) << 52);
    return {bits.bitsAs(DType::F64).to(DType::F32),
            isNotBetween(0, x, INFINITY) | isNotBetween(-INFINITY, y, INFINITY)};
  }

  /// sin(|x|) = (-1)^n sin(|x| - n pi), and cos(x) = (-1)^n sin(|x| - (n - 1/2) pi).
  Approximation sinOrCos(const Number &x, bool isCos) const {
    Number size = x.apply(Abs), turns = size * std::numbers::inv_pi;
    Number shifted = (isCos ? turns + 0.5 : turns) + rounder32, n = shifted - rounder32;
    Number r = lessMultipleOfPi(size, isCos ? n - 0.5 : n), square = r * r;
    Number rest = polynomial(
        square, {-0.166666666, 0.00833333031, -0.000198407653, 2.75201784e-06, -2.37986086e-08});
    Number sign = shifted.bitsAs(DType::U32) << 31;
    // The polynomial may miss a peak by one unit, and cos(0) must be 1.
    Number isPeak = (r.apply(Abs) - std::numbers::pi / 2).apply(Abs) < 0x1p-12;
    Number sine =
        select(isPeak, withSign(r.like(1), signOf(r)), (r * square).mulAdd(rest, r, fused));
    return {withSign(sine, isCos ? sign : sign ^ signOf(x)), 0x1p18 < size};
  }

  /// atan(x) = pi / 2 - atan(1 / x)
  Number atan(const Number &x) const {
    Number size = x.apply(Abs), isLarge = 1 < size;
    Number r = select(isLarge, 1 / size, size), square = r * r;
    Number rest = polynomial(square, {-0.333331527, 0.199937728, -0.142110553, 0.106660047,
                                      -0.0755221439, 0.0432118621, -0.0163679288, 0.00292069244});
    Number angle = (r * square).mulAdd(rest, r, fused);
    return withSign(select(isLarge, std::numbers::pi / 2 - angle, angle), signOf(x));
  }

  Number erf(const Number &x) const {
    return saturating(
        x, 3.84,
        {1.12837915, 0.187560287, 0.0524446174, 0.00366179693, 0.000285825979, 2.1167441e-06},
        {1, 0.499553868, 0.112998109, 0.0147605931, 0.00114332318, 3.88266547e-05});
  }

  Number tanh(const Number &x) const {
    return saturating(x, 9.02,
                      {0.999999979, 0.133797199, 0.00349403688, 2.05835173e-05, 1.33191176e-08},
                      {1, 0.467130352, 0.0258710822, 0.000328309654, 7.76203903e-07});
  }

private:
  Number polynomial(const Number &x, ArrayRef<double> coefficients) const {
    Number sum = x.like(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = sum.mulAdd(x, x.like(coefficient), fused);
    return sum;
  }

  /// The odd function x * P(x^2) / Q(x^2), which never exceeds 1 and is exactly 1 past `limit`.
  Number saturating(const Number &x, double limit, ArrayRef<double> p, ArrayRef<double> q) const {
    Number size = x.apply(Abs), square = x * x, one = x.like(1);
    Number result = size * polynomial(square, p) / polynomial(square, q);
    result = select(limit < size, one, Number::apply(Min, {result, one}));
    return withSign(result, signOf(x));
  }

  static Number isNotBetween(double low, const Number &x, double high) {
    return ((low < x) & (x < high)).apply(Not);
  }

  static Number powerOfTwo(const Number &exponent) {
    return ((exponent + 127) << 23).bitsAs(DType::F32);
  }

  /// `x * 2^n`, by AVX-512's instruction.
  Number scaled(const Number &x, const Number &n) const {
    if (int64_t half = x.width() / 2; half >= 16) {
      auto part = [&](int64_t first) {
        auto lanes = [&](int64_t lane) { return first + lane; };
        return scaled(x.shuffled(half, lanes), n.shuffled(half, lanes)).value();
      };
      Value low = part(0), high = part(half);
      return x.with(emit.make<vector::ShuffleOp>(low, high, llvm::to_vector(llvm::seq(x.width()))));
    }
    constexpr int64_t allLanes = -1, usualRounding = 4;
    Values operands{x.value(), n.value(), x.value(),
                    emit.integer(emit.builder.getI16Type(), allLanes),
                    emit.integer(emit.builder.getI32Type(), usualRounding)};
    return x.with(emit.make<mlir::LLVM::CallIntrinsicOp>(
                          x.value().getType(),
                          emit.builder.getStringAttr("llvm.x86.avx512.mask.scalef.ps.512"),
                          operands)
                      .getResult(0));
  }

  /// x = n ln 2 + r, with n both as a float and as an integer.
  std::array<Number, 3> reduceByLn2(const Number &x) const {
    Number rounder = x.like(rounder32);
    Number shifted = x.mulAdd(x.like(std::numbers::log2e), rounder, fused), n = shifted - rounder;
    // ln 2 is split in two, and the first part is short enough for its product with n to be exact.
    constexpr double ln2High = 0x1.62e4p-1, ln2Low = std::numbers::ln2 - ln2High;
    return {n, shifted.bitsAs(DType::I32) - rounder.bitsAs(DType::I32),
            n.mulAdd(x.like(-ln2Low), n.mulAdd(x.like(-ln2High), x, fused), fused)};
  }

  /// `x - n pi`, where pi is split into parts whose products with n lose nothing.
  Number lessMultipleOfPi(Number x, const Number &n) const {
    if (fused) {
      for (double part : {0x1.921fb6p1, -0x1.777a5cp-24, -0x1.ee59dap-49})
        x = n.mulAdd(n.like(-part), x, fused);
      return x;
    }
    Number wide = n.to(DType::F64);
    return (x.to(DType::F64) - wide * 0x1.921fb54p1 - wide * 0x1.10b4611a62633p-29).to(DType::F32);
  }

  /// log(2^n m) = n ln 2 + 2 atanh((m - 1) / (m + 1)), for m near 1. It is in float64 so that
  /// float32 is all but always rounded right: models cast such logarithms to indices.
  Number wideLog(const Number &x) const {
    // The offset moves the step from one exponent to the next to the square root of 2.
    Number bits = x.bitsAs(DType::U64), one = x.like(1).bitsAs(DType::U64);
    Number biased = (bits + (one - x.like(std::numbers::sqrt2 / 2).bitsAs(DType::U64))) >> 52;
    Number m = (bits - (biased << 52) + one).bitsAs(DType::F64);
    Number n = (biased | x.like(0x1p52).bitsAs(DType::U64)).bitsAs(DType::F64) - (0x1p52 + 1023);
    Number s = (m - 1) / (m + 1);
    Number rest = s * polynomial(s * s, {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13,
                                         2.0 / 15});
    return n.mulAdd(x.like(std::numbers::ln2), rest, fused);
  }

  Emitter &emit;
  const Target &target;
  bool fused;
};
} // namespace

bool isApproximated(Operation *op) {
  if (!isa<math::ExpOp, math::ExpM1Op, math::LogOp, math::Log1pOp, math::PowFOp, math::SinOp,
           math::CosOp, math::AtanOp, math::ErfOp, math::TanhOp>(op))
    return false;
  auto type = dyn_cast<mlir::VectorType>(op->getResult(0).getType());
  return type && type.getElementType().isF32();
}

Approximation approximate(Emitter &emit, Operation *op, const Target &target) {
  Approximator formulas(emit, target);
  Number x(emit, DType::F32, op->getOperand(0));
  return llvm::TypeSwitch<Operation *, Approximation>(op)
      .Case([&](math::ExpOp) { return Approximation{formulas.exp(x)}; })
      .Case([&](math::ExpM1Op) { return Approximation{formulas.expm1(x)}; })
      .Case([&](math::LogOp) { return formulas.log(x); })
      .Case([&](math::Log1pOp) { return formulas.log1p(x); })
      .Case([&](math::PowFOp power) { return formulas.pow(x, x.with(power.getRhs())); })
      .Case<math::SinOp, math::CosOp>(
          [&](auto) { return formulas.sinOrCos(x, isa<math::CosOp>(op)); })
      .Case([&](math::AtanOp) { return Approximation{formulas.atan(x)}; })
      .Case([&](math::ErfOp) { return Approximation{formulas.erf(x)}; })
      .Default([&](Operation *) { return Approximation{formulas.tanh(x)}; });
}

} // namespace glassine
