// The coefficients are minimax fits of the relative error, in ascending order of power. The bounds
// that the results keep are in docs/numerics.md, and tests/python/test_math.py checks them.

#include "codegen/lower/ExpandMath.h"

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Upstream.h"
#include "codegen/lower/Interleave.h"

#include "llvm/ADT/SetVector.h"

#include <numbers>

namespace glassine {

namespace {
class Approximator {
public:
  explicit Approximator(bool fused) : fused(fused) {}

  /// exp(x) = 2^n * exp(r), where r = x - n ln 2 is small.
  Number exp(Number x) const {
    // At the lower limit both scale factors are exactly 0, so masked softmax weights come out as
    // zeros without an underflow, which some CPUs take a hundred cycles over. NaN passes.
    x = Number::apply(ScalarFn::Max, {x, x.like(-176)});
    x = Number::apply(ScalarFn::Min, {x, x.like(89)});
    // Adding this leaves the nearest integer in the low bits.
    Number rounder = x.like(0x1.8p23);
    Number shifted = x.mulAdd(x.like(std::numbers::log2e), rounder, fused);
    Number n = shifted - rounder;
    // ln 2 is split in two, and the first part is short enough for its product with n to be exact.
    constexpr double ln2High = 0x1.62e4p-1, ln2Low = std::numbers::ln2 - ln2High;
    Number r = n.mulAdd(x.like(-ln2Low), n.mulAdd(x.like(-ln2High), x, fused), fused);
    Number result =
        polynomial(r, {1, 1, 0.499999996, 0.166665772, 0.0416668536, 0.00836316214, 0.00139012939});

    // 2^n is applied as two factors, so that overflow and gradual underflow happen as they should.
    Number exponent = shifted.bitsAs(DType::I32) - rounder.bitsAs(DType::I32);
    Number half = exponent >> 1;
    auto powerOfTwo = [](const Number &e) { return ((e + 127) << 23).bitsAs(DType::F32); };
    return result * powerOfTwo(half) * powerOfTwo(exponent - half);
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
    Number size = x.apply(ScalarFn::Abs), square = x * x, one = x.like(1);
    Number result = size * polynomial(square, p) / polynomial(square, q);
    result = select(limit < size, one, Number::apply(ScalarFn::Min, {result, one}));
    Number sign = x.bitsAs(DType::U32) & 0x80000000;
    return (result.bitsAs(DType::U32) | sign).bitsAs(DType::F32);
  }

  bool fused;
};
} // namespace

/// Calls the C function that is named as the op, on each lane.
static Value callLibrary(Emitter &emit, mlir::SymbolTable &symbols, Operation *op,
                         const Number &x) {
  mlir::Type element = mlir::getElementTypeOrSelf(x.value());
  std::string name = op->getName().stripDialect().str() + (element.isF32() ? "f" : "");
  auto callee = symbols.lookup<func::FuncOp>(name);
  if (!callee) {
    callee =
        func::FuncOp::create(op->getLoc(), name, emit.builder.getFunctionType(element, element));
    callee.setPrivate();
    symbols.insert(callee);
  }
  Values results;
  for (int64_t lane = 0; lane < x.width(); ++lane)
    results.push_back(emit.make<func::CallOp>(callee, x.lane(lane).value()).getResult(0));
  if (x.width() == 1)
    return results.front();
  return emit.make<vector::FromElementsOp>(x.value().getType(), results);
}

static bool isApproximated(Operation *op) {
  auto type = dyn_cast<mlir::VectorType>(op->getResult(0).getType());
  return isa<math::ExpOp, math::ErfOp, math::TanhOp>(op) && type && type.getElementType().isF32();
}

bool callsCLibrary(Operation *op) {
  return isa<arith::RemFOp>(op) ||
         (isa<math::MathDialect>(op->getDialect()) && !isApproximated(op) &&
          !isa<math::AbsFOp, math::SqrtOp, math::FmaOp, math::FloorOp, math::CeilOp,
               math::RoundEvenOp>(op));
}

void expandMath(mlir::ModuleOp module, bool hasFma) {
  mlir::SymbolTable symbols(module);
  Approximator approximate(hasFma);
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    Emitter emit(&function.front(), /*expands=*/true);
    llvm::SetVector<mlir::Block *> withLongChains;
    function.walk([&](Operation *op) {
      bool needsLibrary = isa<math::ErfOp, math::ExpM1Op, math::Log1pOp, math::AsinhOp,
                              math::AcoshOp, math::AtanhOp>(op);
      if (!needsLibrary && !isa<math::ExpOp, math::TanhOp>(op))
        return;
      bool isSingle = mlir::getElementTypeOrSelf(op->getResult(0)).isF32();
      Number x(emit, isSingle ? DType::F32 : DType::F64, op->getOperand(0));
      emit.builder.setInsertionPoint(op);
      emit.origin = op->getLoc();

      Value result;
      if (isApproximated(op))
        withLongChains.insert(op->getBlock());
      if (isApproximated(op))
        result = (isa<math::ExpOp>(op)   ? approximate.exp(x)
                  : isa<math::ErfOp>(op) ? approximate.erf(x)
                                         : approximate.tanh(x))
                     .value();
      else if (needsLibrary)
        result = callLibrary(emit, symbols, op, x);
      if (result) {
        op->getResult(0).replaceAllUsesWith(result);
        op->erase();
      }
    });
    for (mlir::Block *block : withLongChains)
      interleaveChains(*block);
  }
}

} // namespace glassine
