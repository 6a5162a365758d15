#include "tools/diff/noise/Epsilon.h"

#include "interp/Interpreter.h"
#include "interp/Movement.h"
#include "interp/Reductions.h"
#include "tools/diff/noise/Arrays.h"

namespace glassine {

using namespace noise;

/// Epsilons are sought between these powers of ten.
constexpr int leastExponent = -12, greatestExponent = -2;
/// The share of the squared error that the right epsilon may leave.
constexpr double unexplained = 0.04;

/// A float sum of n terms is off by about sqrt(n) / 4 units, half of which reaches its root. The
/// errors of different rows average out. This is many times that.
static double roundingOfVariances(int64_t elements, int64_t rows, Precision precision) {
  double terms = static_cast<double>(elements) / static_cast<double>(rows);
  return (4 + 1.5 * std::sqrt(terms / static_cast<double>(rows))) * precision.unit;
}

static EpsilonSlope slopeOfNorm(NormOp norm, const Estimate &input, const Estimate &result,
                                Precision precision) {
  Tensor x = wide(input);
  auto mean = [&](const Tensor &tensor) { return reduce(Reduction::Mean, tensor, norm.getAxes()); };
  if (norm.getCentered())
    x = zipWith(std::minus(), x, broadcast(mean(x), x.shape()));
  Tensor variance = mean(zipWith(squared, x));
  double epsilon = norm.getEpsilon().convertToDouble();
  return {zipWith([&](double y, double v) { return -y / (2 * (v + epsilon)); }, wide(result),
                  broadcast(variance, x.shape())),
          epsilon, roundingOfVariances(x.size(), variance.size(), precision), norm};
}

/// A normalisation that is spelt out adds its epsilon to a mean, and takes a root of the sum.
static std::optional<EpsilonSlope> slopeOfSum(MapOp add, ArrayRef<Estimate> operands,
                                              const Estimate &result, const Bindings &bindings,
                                              Precision precision) {
  bool isRooted = llvm::all_of(add->getUsers(), [](Operation *user) {
    auto map = dyn_cast<MapOp>(user);
    return map && (map.getFn() == ScalarFn::Sqrt || map.getFn() == ScalarFn::Pow);
  });
  for (size_t side = 0; side < 2 && isRooted; ++side) {
    const Estimate &term = operands[1 - side];
    if (!term.isConstant || term.tensor.size() != 1)
      continue;
    int64_t rows = result.tensor.size(), elements = rows;
    if (auto mean = add.getInputs()[side].getDefiningOp<ReduceOp>())
      elements = elementCount(bindings(shapeOf(mean.getInput())));
    else if (!operands[side].isConstant)
      continue;
    return EpsilonSlope{filled(result.tensor.shape(), 1), term.tensor.floatAt(0),
                        roundingOfVariances(elements, rows, precision), add};
  }
  return {};
}

/// Carries the slope through a view or an elementwise op, by a central difference in float64.
static Tensor carriedSlope(Operation *op, ArrayRef<Estimate> operands, const Estimate &result,
                           const EpsilonSlope &source, const Bindings &bindings) {
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getFn() == ScalarFn::Cast)
    return map ? source.slope : evaluateOp(op, source.slope, bindings);
  double step = std::max(source.epsilon, 1e-8) / 16;
  auto at = [&](double change) {
    SmallVector<Tensor> moved;
    for (const Estimate &x : operands) {
      auto move = [&](double value, double slope) { return value + change * slope; };
      bool depends = x.byEpsilon && x.byEpsilon->op == source.op;
      moved.push_back(broadcast(depends ? zipWith(move, wide(x), x.byEpsilon->slope) : wide(x),
                                result.tensor.shape()));
    }
    return mapElements(map.getFn(), DType::F64, moved);
  };
  return zipWith([&](double high, double low) { return (high - low) / (2 * step); }, at(step),
                 at(-step));
}

void followEpsilon(Operation *op, ArrayRef<Estimate> operands, Estimate &result,
                   const Bindings &bindings, Precision storage) {
  auto isReal = [](const Estimate &x) { return isFloat(x.tensor.dtype()); };
  if (!isReal(result) || result.tensor.size() == 0 || !llvm::all_of(operands, isReal))
    return;
  // Even in a float64 model, the other side's variances may be float32.
  Precision precision = Precision::of(result.tensor.dtype()) | Precision::of(DType::F32) | storage;
  auto map = dyn_cast<MapOp>(op);
  std::optional<EpsilonSlope> own;
  if (auto norm = dyn_cast<NormOp>(op))
    own = slopeOfNorm(norm, operands[0], result, precision);
  else if (map && map.getFn() == ScalarFn::Add)
    own = slopeOfSum(map, operands, result, bindings, precision);
  const auto *source = llvm::find_if(operands, [](const Estimate &x) { return !!x.byEpsilon; });
  bool carries = map ? map.getFn() != ScalarFn::BitCast : isa<ReshapeOp, TransposeOp, SliceOp>(op);
  if (!own && source != operands.end() && carries) {
    own = *source->byEpsilon;
    own->slope = carriedSlope(op, operands, result, *source->byEpsilon, bindings);
  }
  if (own)
    result.byEpsilon = std::make_shared<EpsilonSlope>(*own);
}

std::optional<double> impliedEpsilon(const Tensor &expected, const Estimate &computed) {
  if (!computed.byEpsilon || !isFloat(expected.dtype()) ||
      expected.shape() != computed.tensor.shape())
    return std::nullopt;
  const EpsilonSlope &own = *computed.byEpsilon;
  Tensor wanted = castElements(expected, DType::F64), found = wide(computed);
  double errors = 0, products = 0, slopes = 0, sizes = 0;
  for (auto [a, b, slope] :
       llvm::zip(wanted.values<double>(), found.values<double>(), own.slope.values<double>())) {
    errors += squared(a - b);
    products += (a - b) * slope;
    slopes += squared(slope);
    sizes += squared(b);
  }
  if (!(errors > squared(own.rounding) * sizes))
    return std::nullopt;
  std::optional<double> best;
  double least = unexplained * errors;
  auto consider = [&](double epsilon) {
    double change = epsilon - own.epsilon;
    if (double left = errors - 2 * change * products + squared(change) * slopes; left < least) {
      best = epsilon;
      // A larger epsilon must fit clearly better, so that all those too small to tell apart read as
      // 0.
      least = left / 2;
    }
  };
  consider(0);
  for (int exponent = leastExponent; exponent <= greatestExponent; ++exponent)
    consider(std::pow(10, exponent));
  return best;
}

} // namespace glassine
