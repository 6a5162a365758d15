#include "tools/diff/noise/Noise.h"

#include "interp/Contractions.h"
#include "interp/Interpreter.h"
#include "interp/Movement.h"
#include "interp/Reductions.h"
#include "ir/ops/OpRoles.h"
#include "support/Error.h"
#include "tools/diff/noise/Arrays.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cfloat>

namespace glassine {

using namespace noise;

Precision Precision::of(DType dtype) {
  if (std::optional<FloatFormat> small = formatOf(dtype))
    return {std::ldexp(1, -small->mantissaBits - 1),
            std::ldexp(1, 1 - small->bias - small->mantissaBits)};
  if (dtype == DType::F32)
    return {FLT_EPSILON / 2, FLT_MIN};
  return dtype == DType::F64 ? Precision{DBL_EPSILON / 2, DBL_MIN} : Precision{};
}

bool mayBeApproximated(Operation *op) {
  if (auto product = dyn_cast<BlockMatMulOp>(op))
    return product.getMayRound();
  auto conv = dyn_cast<ConvOp>(op);
  // Other engines use Winograd's method for 3 by 3 windows, and Glassine for those with many
  // channels too.
  return conv && suitsWinograd(conv) &&
         (conv.getWindow().getSize() == ArrayRef<int64_t>{3, 3} ||
          !provablyAtMost(depthOf(conv), 3));
}

ReduceOp extremeSoughtBy(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getFn() != ScalarFn::Equal)
    return {};
  auto extreme = map.getInputs()[1].getDefiningOp<ReduceOp>();
  bool isSought = extreme && extreme.getInput() == map.getInputs()[0] &&
                  (extreme.getKind() == Reduction::Max || extreme.getKind() == Reduction::Min);
  return isSought ? extreme : ReduceOp();
}

namespace {

// What each kind of work may lose, in units of rounding.

/// One operation, which both sides round, perhaps after a constant was merged into it.
constexpr double arithmeticUnits = 4;
/// A function that is approximated.
constexpr double functionUnits = 16;
/// How many standard deviations of a sum's random error to allow.
constexpr double deviations = 8;
/// Winograd's method, relative to the largest output of the channel.
constexpr double winogradUnits = 256;

bool isStep(Operation *op) {
  using enum ScalarFn;
  if (functionOf(op) == Cast)
    return isFloat(dtypeOf(op->getOperand(0))) && !isFloat(dtypeOf(op->getResult(0)));
  return llvm::is_contained({Sign, Mod, Rem, Equal, Less, LessEqual, Floor, Ceil, Round, Quantize},
                            functionOf(op));
}

/// The operands of a `gl.quantize`, with the rounding of its division as more noise in the input.
SmallVector<Estimate> withNoiseOfDivision(ArrayRef<Estimate> operands, Precision storage) {
  SmallVector<Estimate> result(operands);
  double unit = arithmeticUnits * (Precision::of(DType::F32) | storage).unit;
  result[0].noise = zipWith([&](double x, double e) { return std::hypot(e, unit * x); },
                            wide(operands[0]), noiseOf(operands[0]));
  return result;
}

/// The noise of one op that makes a tensor.
class Rule {
public:
  Rule(Operation *op, ArrayRef<Estimate> operands, Estimate &result, const Bindings &bindings,
       Arithmetic arithmetic)
      : op(op), in(operands), result(result), shape(result.tensor.shape()), bindings(bindings),
        approximates(arithmetic.approximates) {
    if (DType dtype = result.tensor.dtype(); isFloat(dtype)) {
      stored = Precision::of(dtype) | arithmetic.storage;
      sumUnit = Precision::of(widened(dtype)).unit;
    }
  }

  /// Null if the result is exact.
  Tensor apply() {
    if (result.tensor.size() == 0 || (!inherits() && stored.unit == 0))
      return {};
    return llvm::TypeSwitch<Operation *, Tensor>(op)
        .Case<MapOp, QuantizeOp, DequantizeOp>([&](Operation *) { return ofElementwise(); })
        .Case<MatMulOp, ConvOp>([&](Operation *) { return ofContraction(factor(0), factor(1)); })
        .Case([&](BlockMatMulOp product) { return ofBlockMatMul(product); })
        .Case<ReduceOp, PoolOp, ScanOp>([&](auto typed) { return ofCombination(typed.getKind()); })
        .Case([&](ScatterOp scatter) {
          if (llvm::any_of(in.drop_front(2), isNoisy))
            return filled(shape, unbounded);
          return scatter.getKind() ? ofCombination(*scatter.getKind()) : ofMove();
        })
        .Case([&](SoftmaxOp softmax) { return ofSoftmax(softmax); })
        .Case([&](NormOp norm) { return ofNorm(norm); })
        .Default([&](Operation *) { return ofMove(); });
  }

private:
  bool inherits() const { return llvm::any_of(in, isNoisy); }
  double rounding(double y) const { return arithmeticUnits * stored.unit * std::abs(y); }

  /// The operands that are not indices.
  size_t dataCount() const {
    return isa<GatherOp>(op) ? 1 : isa<ScatterOp, UpdateSliceOp>(op) ? 2 : in.size();
  }

  /// The op on `fn(element, noise)` of its data.
  template <typename Fn>
  Tensor evaluateOn(Fn fn) const {
    SmallVector<Tensor> operands;
    for (auto [index, x] : llvm::enumerate(in))
      operands.push_back(index < dataCount() ? zipWith(fn, x.tensor, noiseOf(x)) : x.tensor);
    return evaluateOp(op, operands, bindings);
  }

  Tensor ofMove() const {
    if (!inherits())
      return {};
    SmallVector<Tensor> operands;
    for (auto [index, x] : llvm::enumerate(in))
      operands.push_back(index < dataCount() ? noiseOf(x) : x.tensor);
    Tensor noise = evaluateOp(op, operands, bindings);
    for (size_t position = dataCount(); position < in.size(); ++position)
      if (in[position].noise)
        noise = zipWith(std::plus(), noise, swingOfIndex(position));
    return noise;
  }

  /// The noise from a doubtful index. If it may be one off, it picks a neighbour, and if further,
  /// any element.
  Tensor swingOfIndex(size_t position) const {
    Tensor doubt = broadcast(in[position].noise, shape);
    Tensor swing = zipWith([](double e) { return e > 0 ? unbounded : 0; }, doubt);
    if (largest(doubt) >= 2 || isReference(result.tensor.dtype()))
      return swing;
    auto operands = llvm::map_to_vector(in, [](const Estimate &x) { return x.tensor; });
    auto neighbours = [&](double side) {
      auto step = [&](double index, double e) { return e > 0 ? index + side : index; };
      operands[position] =
          castElements(zipWith(step, wide(in[position]), in[position].noise), DType::I64);
      return castElements(evaluateOp(op, operands, bindings), DType::F64);
    };
    try {
      return zipWith([](double y, double low,
                        double high) { return std::fmax(std::abs(low - y), std::abs(high - y)); },
                     wide(result), neighbours(-1), neighbours(1));
    } catch (const RunError &) {
      return swing;
    }
  }

  //===--- Elementwise ----------------------------------------------------------------------===//

  /// The op's own rounding error. For a function with a bounded result, part of it is absolute.
  Tensor ownNoiseOfMap(const Tensor &y) const {
    using enum ScalarFn;
    ScalarFn fn = functionOf(op);
    auto operand = [&](size_t index) { return broadcast(in[index].tensor, shape); };
    if (stored.unit == 0 || isStep(op) ||
        llvm::is_contained({Cast, BitCast, Select, Neg, Abs, Min, Max}, fn))
      return {};
    if (fn == Add || fn == Sub || fn == Mul) {
      auto own = [&](double a, double b, double value) {
        double size = fn == Mul ? std::abs(value) : std::abs(a) + std::abs(b);
        // Small whole numbers stay whole, as a code does when its zero point is added.
        bool isExact = a == std::trunc(a) && b == std::trunc(b) && size * stored.unit <= 1;
        return isExact ? 0 : rounding(size) + stored.tiny;
      };
      return zipWith(own, operand(0), operand(1), y);
    }
    if (fn == Div || fn == Sqrt || fn == Dequantize)
      return zipWith([&](double value) { return rounding(value) + stored.tiny; }, y);
    bool isBounded = llvm::is_contained({Sigmoid, Tanh, Erf, Sin, Cos, Log, Log1p, Expm1}, fn);
    bool isScaled = llvm::is_contained({Gelu, GeluTanh}, fn);
    auto own = [&](double value, double x) {
      double size = std::abs(value) + (isScaled ? std::abs(x) : isBounded ? 0.25 : 0);
      return functionUnits * sumUnit * size + rounding(value) + stored.tiny;
    };
    return zipWith(own, y, operand(0));
  }

  /// How far the result moves as one operand goes to either end of its noise.
  Tensor swingOf(size_t index, const Tensor &y) const {
    Tensor swing(DType::F64, shape), doubt = broadcast(in[index].noise, shape);
    auto operands = llvm::map_to_vector(in, [](const Estimate &x) { return x.tensor; });
    for (double side : {-1, 1}) {
      operands[index] = moved(in[index], [&] { return side; });
      SmallVector<Tensor> full;
      for (const Tensor &operand : operands)
        full.push_back(broadcast(operand, shape));
      Tensor corner = mapElements(functionOf(op), result.tensor.dtype(), full);
      // A corner outside the function's domain is NaN, and `fmax` leaves it out.
      swing = zipWith([](double most, double value, double other,
                         double e) { return e > 0 ? std::fmax(most, std::abs(other - value)) : 0; },
                      swing, y, corner, doubt);
    }
    return swing;
  }

  /// The change that sampling the two ends of the noise misses: a peak, a pole or a wrap between
  /// them. Null if the function has none.
  Tensor swingBetweenEnds(const Tensor &y) const {
    using enum ScalarFn;
    auto ofOperand = [&](size_t index, auto fn) {
      return in[index].noise ? zipWith(fn, broadcast(wide(in[index]), shape),
                                       broadcast(in[index].noise, shape), y)
                             : Tensor();
    };
    auto pole = [](double distance, double e) {
      return distance != 0 && std::abs(distance) <= e ? unbounded : 0;
    };
    switch (functionOf(op)) {
    case Sin:
    case Cos:
      return ofOperand(0, [](double, double e, double) { return std::min(e * e / 2, 2.0); });
    case Tan:
      return ofOperand(0, [&](double x, double e, double) { return pole(std::cos(x), e); });
    case Sqrt:
      return ofOperand(0, [](double x, double e, double value) { return x <= e ? value : 0; });
    case Log:
      return ofOperand(0, [&](double x, double e, double) { return pole(x, e); });
    case Log1p:
      return ofOperand(0, [&](double x, double e, double) { return pole(x + 1, e); });
    case Div:
      return ofOperand(
          1, [](double x, double e, double) { return e > 0 && std::abs(x) <= e ? unbounded : 0; });
    case Pow:
      // Only a negative power of a small number is large.
      return ofOperand(0, [&](double x, double e, double value) {
        return std::abs(x) < 1 && std::abs(value) > 1 ? pole(x, e) : 0;
      });
    case Mod:
    case Rem: {
      auto wrap = [](double a, double b, double ea, double eb) {
        return ea + std::abs(a / b) * eb >= std::abs(b) / 2 ? std::abs(b) : 0;
      };
      auto full = [&](const Tensor &tensor) { return broadcast(tensor, shape); };
      return zipWith(wrap, full(wide(in[0])), full(wide(in[1])), full(noiseOf(in[0])),
                     full(noiseOf(in[1])));
    }
    default:
      return {};
    }
  }

  /// The noise of a test for equality, which sampling the ends of the operands' noise would miss.
  Tensor ofEquality() const {
    auto full = [&](const Tensor &tensor) { return broadcast(tensor, shape); };
    Tensor near =
        zipWith([](double a, double b, double ea,
                   double eb) { return ea + eb > 0 && std::abs(a - b) <= ea + eb; },
                full(wide(in[0])), full(wide(in[1])), full(noiseOf(in[0])), full(noiseOf(in[1])));
    // ArgMax compares a row with its own maximum, which is in doubt only if it has a rival.
    ReduceOp extreme = extremeSoughtBy(op);
    if (!extreme)
      return near;
    return zipWith([](double one, double all) { return all > 1 ? one : 0; }, near,
                   full(reduce(Reduction::Sum, near, extreme.getAxes())));
  }

  Tensor ofElementwise() {
    // Arithmetic that reaches an index, such as a Resize's coordinates, is done as it is written.
    if (isStep(op) && !result.hasData)
      return {};
    Tensor y = result.tensor, noise;
    auto add = [&](const Tensor &more) {
      auto join = [](double a, double b) { return std::sqrt(a * a + b * b); };
      noise = noise && more ? zipWith(join, noise, more) : noise ? noise : more;
    };
    if (functionOf(op) == ScalarFn::Equal)
      add(ofEquality());
    else
      for (auto [index, operand] : llvm::enumerate(in))
        if (operand.noise)
          add(swingOf(index, y));
    add(swingBetweenEnds(y));
    result.hasTie |= isStep(op) && largest(noise) > 0;
    add(ownNoiseOfMap(y));
    return noise;
  }

  //===--- Sums -----------------------------------------------------------------------------===//

  /// The systematic error of a sum. Terms of one sign may all round the same way, so it grows with
  /// their number and not with its root.
  double drift(double terms, double y) const { return terms * sumUnit / 2 * std::abs(y); }

  /// An operand of a product, less its zero point if it has one.
  Estimate factor(size_t side) const {
    Estimate x = in[side];
    if (in.size() == 2)
      return x;
    auto spread = [&](const Tensor &zero) {
      return spreadZeroPoint(op, side, zero, x.tensor.shape());
    };
    if (in[side + 2].noise)
      x.noise = zipWith(std::plus(), noiseOf(x), spread(in[side + 2].noise));
    x.tensor = zipWith(std::minus(), wide(x), spread(wide(in[side + 2])));
    return x;
  }

  /// A kernel that approximates rounds the rows to 8 bits, block by block.
  Tensor ofBlockMatMul(BlockMatMulOp product) const {
    Estimate rows = in[0], weights = in[1];
    int64_t depth = rows.tensor.shape().back(), size = blockSizeOf(product);
    weights.tensor =
        decodeBlocks(in[1].tensor, product.getBits(), in[2].tensor, in[3].tensor, depth);
    if (!approximates)
      return ofContraction(rows, weights);
    Tensor x = wide(rows);
    rows.noise = noiseOf(rows).copy();
    for (int64_t row = 0; row < x.size(); row += depth) {
      for (int64_t start = row; start < row + depth; start += size) {
        int64_t count = std::min(size, row + depth - start);
        double greatest = 0;
        for (double value : x.values<double>().subspan(start, count))
          greatest = std::fmax(greatest, std::abs(value));
        // Rounding to a step has a standard deviation of that step over the root of 12.
        for (double &e : rows.noise.values<double>().subspan(start, count))
          e = std::hypot(e, deviations * greatest / INT8_MAX / std::sqrt(12));
      }
    }
    return ofContraction(rows, weights);
  }

  Tensor ofContraction(const Estimate &left, const Estimate &right) const {
    auto conv = dyn_cast<ConvOp>(op);
    auto terms = static_cast<double>(conv ? elementCount(in[1].tensor.shape().drop_front())
                                          : in[0].tensor.shape().back());
    // The variance of the sum's error for each squared term. Narrow weights were rounded too.
    double variance = squared(deviations) * ((terms + 8) * squared(sumUnit) / 2 +
                                             (stored.unit > sumUnit ? squared(stored.unit) : 0));
    const Tensor &a = left.tensor, &b = right.tensor;
    auto spread = [&](double x, double e) { return variance * x * x + e * e; };
    Tensor total =
        evaluateOp(op, {zipWith(spread, a, noiseOf(left)), zipWith(squared, b)}, bindings);
    if (right.noise)
      total =
          zipWith(std::plus(), total,
                  evaluateOp(op, {zipWith(squared, a), zipWith(squared, right.noise)}, bindings));

    const Tensor &y = result.tensor;
    if (conv && approximates) {
      auto own = [&](double value) { return squared(winogradUnits * sumUnit * value); };
      total = zipWith(
          std::plus(), total,
          broadcast(reduce(Reduction::Max, zipWith(own, y), axisRange(2, rankOf(conv))), shape));
    }
    auto finish = [&](double sum, double value) {
      return std::sqrt(sum + squared(drift(terms, value) + rounding(value))) + stored.tiny;
    };
    return zipWith(finish, total, y);
  }

  Tensor ofCombination(Reduction kind) const {
    Tensor y = wide(result);
    if (kind == Reduction::Min || kind == Reduction::Max) {
      if (!inherits())
        return {};
      return zipWith([](double value, double high,
                        double low) { return std::fmax(std::fmax(high - value, value - low), 0); },
                     y, evaluateOn(std::plus()), evaluateOn(std::minus()));
    }
    double longest = static_cast<double>(
        isa<ScanOp>(op) ? shape[cast<ScanOp>(op).getAxis()]
                        : std::max<int64_t>(in[dataCount() - 1].tensor.size() / y.size(), 1));
    Tensor sizes = evaluateOn([](double x, double) { return std::abs(x); });
    if (kind == Reduction::Product)
      return zipWith(
          [&](double size, double most) { return most - size + longest * rounding(size); }, sizes,
          evaluateOn([](double x, double e) { return std::abs(x) + e; }));

    Tensor counts = kind == Reduction::Mean ? filled(shape, longest)
                                            : evaluateOn([](double, double) { return 1; });
    auto finish = [&](double value, double size, double terms, double squares) {
      double own = (std::sqrt(terms) + arithmeticUnits) * sumUnit * size + drift(terms, value);
      return std::sqrt(squares / (kind == Reduction::Mean ? terms : 1) +
                       squared(own + rounding(value)));
    };
    return zipWith(finish, y, sizes, counts, evaluateOn([](double, double e) { return e * e; }));
  }

  Tensor overRows(Reduction kind, const Tensor &tensor, ArrayRef<int64_t> axes) const {
    return broadcast(reduce(kind, tensor, axes), shape);
  }
  double rowLength(ArrayRef<int64_t> axes) const {
    double length = 1;
    for (int64_t axis : axes)
      length *= static_cast<double>(shape[axis]);
    return length;
  }

  /// A mask has much noise and no weight, so it counts for nothing.
  Tensor ofSoftmax(SoftmaxOp softmax) const {
    bool isLog = softmax.getLog();
    double terms = rowLength(softmax.getAxes());
    Tensor y = wide(result), e = noiseOf(in[0]);
    auto weighted = [&](double value, double doubt) {
      return squared((isLog ? std::exp(value) : value) * doubt);
    };
    auto finish = [&](double value, double doubt, double squares) {
      double exponent = std::abs(isLog ? value : std::log(value));
      double relative = std::sqrt(doubt * doubt + squares) + drift(terms, 1) +
                        functionUnits * sumUnit * (1 + exponent);
      double spread = isLog       ? relative
                      : value > 0 ? std::min(value * std::expm1(relative), 1.0)
                                  : 0;
      return spread + rounding(value) + stored.tiny;
    };
    return zipWith(finish, y, e,
                   overRows(Reduction::Sum, zipWith(weighted, y, e), softmax.getAxes()));
  }

  Tensor ofNorm(NormOp norm) const {
    double terms = rowLength(norm.getAxes()), epsilon = norm.getEpsilon().convertToDouble();
    auto mean = [&](const Tensor &tensor) {
      return overRows(Reduction::Mean, tensor, norm.getAxes());
    };
    Tensor x = wide(in[0]), e = noiseOf(in[0]);
    Tensor centre = norm.getCentered() ? mean(x) : Tensor(DType::F64, shape);
    Tensor variance = mean(zipWith([](double a, double m) { return squared(a - m); }, x, centre));
    auto finish = [&](double value, double doubt, double squares, double m, double v) {
      double inherited = doubt * doubt + squares * (1 + value * value) / terms;
      double ofMean = drift(terms, m) + deviations * sumUnit * (std::abs(m) + std::sqrt(v));
      return std::sqrt((inherited + squared(ofMean)) / (v + epsilon) +
                       squared(drift(terms + functionUnits, value) + rounding(value)));
    };
    return zipWith(finish, wide(result), e, mean(zipWith(squared, e)), centre, variance);
  }

  Operation *op;
  ArrayRef<Estimate> in;
  Estimate &result;
  ArrayRef<int64_t> shape;
  const Bindings &bindings;
  bool approximates;
  Precision stored;
  double sumUnit = 0;
};

} // namespace

void addNoise(Operation *op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
              const Bindings &bindings, Arithmetic arithmetic) {
  if (auto call = dyn_cast<CallOp>(op))
    addCallNoise(call, operands, results, bindings, arithmetic.storage);
  else if (isa<QuantizeOp>(op))
    results[0].noise = Rule(op, withNoiseOfDivision(operands, arithmetic.storage), results[0],
                            bindings, arithmetic)
                           .apply();
  else if (!results.empty())
    results[0].noise = Rule(op, operands, results[0], bindings, arithmetic).apply();

  for (Estimate &result : results) {
    if (!result.noise)
      continue;
    // An infinity or a NaN has no neighbours, so only a tie can change it.
    bool isFirm = isFloat(result.tensor.dtype()) && !result.hasTie, isExact = true;
    auto limit = [&](double e, double y) {
      e = isFirm && !std::isfinite(y) ? 0 : e < unbounded ? e : unbounded;
      isExact &= e == 0;
      return e;
    };
    result.noise = zipWith(limit, result.noise, isFirm ? result.tensor : result.noise);
    if (isExact)
      result.noise = {};
  }
}

} // namespace glassine
