#include "tools/diff/Comparison.h"

#include "tensor/Print.h"
#include "tools/check/Masking.h"
#include "tools/diff/noise/Arrays.h"
#include "tools/diff/noise/Ties.h"

#include "llvm/ADT/StringExtras.h"

#include <numeric>

namespace glassine {

double Distance::cosine() const {
  if (errorSquares == 0)
    return 1;
  double sizes = std::sqrt(expectedSquares) * std::sqrt(actualSquares);
  return !std::isfinite(errorSquares) ? NAN : sizes > 0 ? std::clamp(products / sizes, -1., 1.) : 0;
}

double Distance::sqnr() const {
  return errorSquares == 0 ? INFINITY : 10 * std::log10(expectedSquares / errorSquares);
}

void addTo(std::optional<Distance> &sum, const std::optional<Distance> &more) {
  if (more)
    (sum ? *sum : sum.emplace()) += *more;
}

double levelOf(const std::optional<Distance> &distance) {
  return distance && !std::isnan(distance->sqnr()) ? distance->sqnr() : -INFINITY;
}

Distance &Distance::operator+=(const Distance &other) {
  maxError = std::max(maxError, other.maxError);
  errorSquares += other.errorSquares;
  expectedSquares += other.expectedSquares;
  actualSquares += other.actualSquares;
  products += other.products;
  return *this;
}

/// What is allowed besides the noise, in units of rounding of the element and of the tensor's
/// scale.
constexpr double elementUnits = 128, scaleUnits = 32, narrowUnits = 2;
/// An error is from a tie, and not from rounding, if it is this many times that allowance.
constexpr double leastJump = 64;
/// Old exports mask with -10000, which is added to scores.
constexpr double greatestMask = -9000;

static Tensor elementAt(const Tensor &tensor, int64_t position) {
  int64_t width = byteWidth(tensor.dtype());
  return Tensor::fromBytes(tensor.dtype(), {}, tensor.bytes().substr(position * width, width));
}

Tensor elementOf(const Tensor &tensor, ArrayRef<int64_t> index) {
  Extents strides = rowMajorStrides(tensor.shape());
  return elementAt(tensor,
                   std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0}));
}

std::string listElements(const Tensor &tensor) {
  std::vector<std::string> elements;
  for (int64_t i = 0; i < tensor.size(); ++i)
    elements.push_back(formatElement(tensor, i));
  return tensor.rank() == 0 ? elements.front() : "[" + llvm::join(elements, ", ") + "]";
}

static Comparison differentShapes(ArrayRef<int64_t> expected, ArrayRef<int64_t> actual,
                                  const Standard &standard) {
  auto listed = [](ArrayRef<int64_t> shape) { return Tensor::of(std::ssize(shape), shape); };
  return {.verdict = standard.hasTie ? Verdict::Tie : Verdict::Shape,
          .hasOneShape = false,
          .worst = {.expected = listed(expected), .actual = listed(actual)}};
}

static Comparison compareLists(const Tensor &expected, const Tensor &actual, Standard standard) {
  std::vector<Tensor> wanted = expected.items(), found = actual.items();
  if (wanted.size() != found.size())
    return differentShapes(std::ssize(wanted), std::ssize(found), standard);
  double noise = noise::largest(standard.noise);
  Comparison all;
  for (auto [position, one, other] : llvm::enumerate(wanted, found)) {
    standard.noise = noise::filled(one.shape(), noise);
    Comparison item = compare(one, other, standard);
    all.distance += item.distance;
    if (item.verdict > all.verdict) {
      all.verdict = item.verdict;
      all.worst = item.worst;
      all.worst.index.insert(all.worst.index.begin(), static_cast<int64_t>(position));
    }
  }
  return all;
}

/// Calls `visit(position, expected, actual, error)` on each element. Strings count as 1, and the
/// actual one as 0 where they differ.
template <typename Visit>
static void forEachError(const Tensor &expected, const Tensor &actual, Visit visit) {
  if (expected.dtype() == DType::String) {
    for (int64_t i = 0; i < expected.size(); ++i) {
      bool isSame = expected.stringAt(i) == actual.stringAt(i);
      visit(i, 1, isSame, !isSame);
    }
    return;
  }
  // Large integers may differ and yet round to one float64.
  Tensor bits;
  if (byteWidth(expected.dtype()) == 8 && isInteger(expected.dtype()) && isInteger(actual.dtype()))
    bits = castElements(actual, expected.dtype());
  int64_t i = 0;
  noise::forEach(
      [&](double a, double b) {
        double error = noise::gapBetween(a, b);
        if (error == 0 && bits)
          error = expected.values<uint64_t>()[i] != bits.values<uint64_t>()[i];
        visit(i++, a, b, error);
      },
      expected, actual);
}

Comparison compare(const Tensor &expected, const Tensor &actual, const Standard &standard) {
  bool isSameKind = isReference(expected.dtype()) ? expected.dtype() == actual.dtype()
                                                  : !isReference(actual.dtype());
  if (!isSameKind || expected.shape() != actual.shape())
    return differentShapes(expected.shape(), actual.shape(), standard);
  if (isList(expected.dtype()))
    return compareLists(expected, actual, standard);

  bool isFloating = isFloat(expected.dtype()) || isFloat(actual.dtype());
  // How low a mask is does not matter, and differs from one type to the next.
  std::optional<bool> hasMasks;
  auto isMask = [&](double wanted, double found) {
    if (!(wanted <= greatestMask && found <= greatestMask))
      return false;
    if (!hasMasks)
      hasMasks = isFloating && standard.value && reachesSoftmax(standard.value);
    return *hasMasks;
  };

  Comparison result;
  Distance &distance = result.distance;
  double counted = 0;
  forEachError(expected, actual, [&](int64_t, double wanted, double found, double error) {
    if (isMask(wanted, found))
      return;
    distance.maxError = std::max(distance.maxError, error);
    distance.errorSquares += error * error;
    if (std::abs(wanted) < standInForInfinity && std::isfinite(found)) {
      distance.expectedSquares += wanted * wanted;
      distance.actualSquares += found * found;
      distance.products += wanted * found;
      ++counted;
    }
  });
  if (distance.maxError == 0)
    return result;

  double scale = std::sqrt(distance.expectedSquares / std::max(counted, 1.0));
  Precision stored = Precision::of(expected.dtype()) | Precision::of(actual.dtype());
  if (isFloating)
    stored = stored | standard.storage;
  double fine = std::min(stored.unit, Precision::of(DType::F32).unit);
  double ofElement = std::max(elementUnits * fine, narrowUnits * stored.unit);
  double ofScale = std::max(scaleUnits * fine, narrowUnits * stored.unit) * scale + stored.tiny;
  const auto &[relative, absolute] = standard.tolerance;

  int64_t worst = 0;
  double worstError = 0;
  forEachError(expected, actual, [&](int64_t i, double wanted, double found, double error) {
    if (isMask(wanted, found))
      return;
    double size = std::isfinite(wanted) ? std::abs(wanted) : 0;
    double noise = standard.noise ? standard.noise.values<double>()[i] : 0;
    double allowance = ofScale + ofElement * size;
    bool isJump = standard.hasTie && error > leastJump * allowance;
    double limit =
        absolute.value_or(std::max((isJump ? 0 : noise) + ofScale, relative.value_or(0) * scale)) +
        relative.value_or(ofElement) * size;
    if (error <= limit || (noise >= unbounded && !standard.hasTie))
      return;
    if (isJump && (noise >= unbounded || error <= noise + allowance)) {
      result.verdict = std::max(result.verdict, Verdict::Tie);
      return;
    }
    result.verdict = Verdict::Fault;
    ++result.worst.count;
    if (error > worstError) {
      worstError = error;
      worst = i;
      result.worst.tolerance = isJump && !absolute ? limit + noise : limit;
    }
  });
  if (result.verdict == Verdict::Fault) {
    for (auto [stride, extent] : llvm::zip(rowMajorStrides(expected.shape()), expected.shape()))
      result.worst.index.push_back(worst / stride % extent);
    result.worst.expected = elementAt(expected, worst);
    result.worst.actual = elementAt(actual, worst);
    result.worst.total = expected.size();
  }
  return result;
}

Comparison judge(const Estimate &computed, const Tensor &observed, Expected expected,
                 Standard standard) {
  auto against = [&](const Estimate &estimate) {
    standard.noise = estimate.noise;
    standard.hasTie = estimate.hasTie;
    return expected == Expected::Computed ? compare(estimate.tensor, observed, standard)
                                          : compare(observed, estimate.tensor, standard);
  };
  Comparison result = against(computed);
  if (result.verdict != Verdict::Tie)
    return result;
  std::optional<Estimate> nearest = resolveTies(computed, observed);
  if (Comparison closer = nearest ? against(*nearest) : result; closer.verdict == Verdict::Fault)
    return closer;
  return result;
}

Mismatch worstElement(const Tensor &expected, const Tensor &actual) {
  Mismatch worst = compare(expected, actual, {.tolerance = {0, 0}}).worst;
  worst.count = 0;
  return worst;
}

} // namespace glassine
