// GELU is p(x) * (1 + f(q(x))), with p = x / 2 and either f = erf, q = x / sqrt(2) or f = tanh,
// q = sqrt(2 / pi) * (x + 0.044715 x^3). Exporters group the factors of p and q in many ways, so
// both are worked out as polynomials instead of being matched op by op.

#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

#include <array>
#include <numbers>

namespace glassine {

/// No spelling of either polynomial nests deeper.
constexpr int maxDepth = 5;

/// Coefficients in ascending order.
using Cubic = std::array<double, 4>;

static std::optional<Cubic> multiply(const std::optional<Cubic> &a, const std::optional<Cubic> &b) {
  if (!a || !b)
    return std::nullopt;
  Cubic product{};
  for (size_t i = 0; i < product.size(); ++i) {
    for (size_t j = 0; j < product.size(); ++j) {
      if (i + j < product.size())
        product[i + j] += (*a)[i] * (*b)[j];
      else if ((*a)[i] * (*b)[j] != 0)
        return std::nullopt;
    }
  }
  return product;
}

namespace {
struct GeluMatcher {
  /// `value` as a polynomial in `x`.
  std::optional<Cubic> polynomial(Value value, int depth = maxDepth) {
    if (value == x)
      return Cubic{0, 1};
    if (std::optional<double> constant = uniformValue(value))
      return Cubic{*constant};
    auto map = value.getDefiningOp<MapOp>();
    if (!map || map.getInputs().size() != 2 || depth == 0)
      return std::nullopt;
    ops.push_back(map);
    std::optional<Cubic> a = polynomial(map.getInputs()[0], depth - 1);
    std::optional<Cubic> b = a ? polynomial(map.getInputs()[1], depth - 1) : std::nullopt;
    if (!b)
      return std::nullopt;
    if (map.getFn() == ScalarFn::Mul)
      return multiply(a, b);
    if (map.getFn() == ScalarFn::Div && *b == Cubic{b->front()})
      return multiply(a, Cubic{1 / b->front()});
    if (map.getFn() == ScalarFn::Pow && *b == Cubic{3})
      return multiply(a, multiply(a, a));
    if (map.getFn() != ScalarFn::Add)
      return std::nullopt;
    llvm::transform(llvm::zip(*a, *b), a->begin(), [](auto p) { return get<0>(p) + get<1>(p); });
    return a;
  }

  /// Exporters write the constants with six or seven digits.
  bool isClose(const std::optional<Cubic> &actual, const Cubic &wanted) const {
    double tolerance = dtypeOf(x) == DType::F64 ? 1e-14 : 2e-6;
    return actual && llvm::equal(*actual, wanted, [&](double a, double b) {
             return std::abs(a - b) <= tolerance * b;
           });
  }

  /// The op that completes the GELU of `x` around `curve`, if there is one.
  MapOp match(MapOp curve) {
    const double slope = std::sqrt(2 / std::numbers::pi);
    Cubic argument = curve.getFn() == ScalarFn::Erf ? Cubic{0, 1 / std::numbers::sqrt2}
                                                    : Cubic{0, slope, 0, slope * 0.044715};
    if (!isClose(polynomial(curve.getInputs()[0]), argument))
      return nullptr;
    MapOp last = curve;
    std::optional<Cubic> addend = follow(last, ScalarFn::Add);
    if (addend != Cubic{1})
      return nullptr;
    for (std::optional<Cubic> factor = Cubic{1}; factor;) {
      factor = multiply(factor, follow(last, ScalarFn::Mul));
      if (isClose(factor, {0, 0.5}))
        return last.getType() == x.getType() ? last : nullptr;
    }
    return nullptr;
  }

  /// Moves on to the only user of `op`, if that applies `fn`, and returns its other operand.
  std::optional<Cubic> follow(MapOp &op, ScalarFn fn) {
    auto user = op->hasOneUse() ? dyn_cast<MapOp>(*op->user_begin()) : nullptr;
    if (!user || user.getFn() != fn)
      return std::nullopt;
    Value other = user.getInputs()[1 - op->use_begin()->getOperandNumber()];
    ops.push_back(std::exchange(op, user));
    return polynomial(other);
  }

  Value x;
  SmallVector<Operation *> ops;
};
} // namespace

/// The operand of a binary op that is not a constant.
static Value variableOperand(Value value) {
  auto map = value.getDefiningOp<MapOp>();
  if (!map || map.getInputs().size() != 2)
    return nullptr;
  return map.getInputs()[Constant::of(map.getInputs()[0]) ? 1 : 0];
}

void recognizeGelu(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  auto curves = llvm::filter_to_vector(opsIn<MapOp>(graphOf(module)), [](MapOp op) {
    return op.getFn() == ScalarFn::Erf || op.getFn() == ScalarFn::Tanh;
  });
  for (MapOp curve : curves) {
    Value x = variableOperand(curve.getInputs()[0]);
    for (int depth = 0; x && depth < maxDepth; ++depth, x = variableOperand(x)) {
      GeluMatcher gelu{x, {}};
      MapOp root = gelu.match(curve);
      if (!root)
        continue;
      ScalarFn fn = curve.getFn() == ScalarFn::Erf ? ScalarFn::Gelu : ScalarFn::GeluTanh;
      if (mayRegroup(dtypeOf(x)))
        rewriter.replace(Rewrite::RecognizeGelu, root, gelu.ops, "is part of a GELU",
                         [&](GraphBuilder &emit) { return emit.map(fn, x); });
      break;
    }
  }
}

} // namespace glassine
