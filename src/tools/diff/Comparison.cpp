#include "tools/diff/Comparison.h"

#include "tools/check/Masking.h"
#include "tools/diff/noise/Arrays.h"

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

namespace {
/// Both tensors as numbers. Strings become 1, or 0 where they differ.
struct Numbers {
  Numbers(const Tensor &wanted, const Tensor &found) {
    if (wanted.dtype() == DType::String) {
      expected = noise::filled(wanted.shape(), 1);
      actual = Tensor(DType::F64, wanted.shape());
      for (auto [position, same] : llvm::enumerate(actual.values<double>()))
        same = wanted.stringAt(position) == found.stringAt(position);
      return;
    }
    expected = castElements(wanted, DType::F64);
    actual = castElements(found, DType::F64);
    // Large integers may differ and yet round to one float64.
    if (byteWidth(wanted.dtype()) == 8 && isInteger(wanted.dtype()) && isInteger(found.dtype())) {
      wantedBits = wanted;
      foundBits = castElements(found, wanted.dtype());
    }
  }

  double errorAt(size_t i) const {
    double a = expected.values<double>()[i], b = actual.values<double>()[i];
    if (a == b || (std::isnan(a) && std::isnan(b)))
      return wantedBits && wantedBits.values<uint64_t>()[i] != foundBits.values<uint64_t>()[i];
    return std::isnan(a - b) ? INFINITY : std::abs(a - b);
  }

  Tensor expected, actual, wantedBits, foundBits;
};
} // namespace

Comparison compare(const Tensor &expected, const Tensor &actual, const Standard &standard) {
  bool isSameKind = isReference(expected.dtype()) ? expected.dtype() == actual.dtype()
                                                  : !isReference(actual.dtype());
  if (!isSameKind || expected.shape() != actual.shape())
    return differentShapes(expected.shape(), actual.shape(), standard);
  if (isList(expected.dtype()))
    return compareLists(expected, actual, standard);

  Numbers numbers(expected, actual);
  std::span<double> wanted = numbers.expected.values<double>();
  std::span<double> found = numbers.actual.values<double>();
  bool isFloating = isFloat(expected.dtype()) || isFloat(actual.dtype());
  // How low a mask is does not matter, and differs from one type to the next.
  bool hasMasks = isFloating && llvm::any_of(wanted, [](double x) { return x <= greatestMask; }) &&
                  standard.value && reachesSoftmax(standard.value);
  auto isMask = [&](size_t i) {
    return hasMasks && wanted[i] <= greatestMask && found[i] <= greatestMask;
  };

  Comparison result;
  Distance &distance = result.distance;
  double counted = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (isMask(i))
      continue;
    double error = numbers.errorAt(i);
    distance.maxError = std::max(distance.maxError, error);
    distance.errorSquares += error * error;
    if (std::abs(wanted[i]) < standInForInfinity && std::isfinite(found[i])) {
      distance.expectedSquares += wanted[i] * wanted[i];
      distance.actualSquares += found[i] * found[i];
      distance.products += wanted[i] * found[i];
      ++counted;
    }
  }
  if (distance.maxError == 0)
    return result;

  double scale = std::sqrt(distance.expectedSquares / std::max(counted, 1.0));
  Precision stored = Precision::of(expected.dtype()) | Precision::of(actual.dtype());
  if (isFloating)
    stored = stored | standard.storage;
  double fine = std::min(stored.unit, Precision::of(DType::F32).unit);
  double ofElement = std::max(elementUnits * fine, narrowUnits * stored.unit);
  double ofScale = std::max(scaleUnits * fine, narrowUnits * stored.unit) * scale + stored.tiny;
  auto [relative, absolute] = standard.tolerance;

  int64_t worst = 0;
  double worstError = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    double error = isMask(i) ? 0 : numbers.errorAt(i);
    double size = std::isfinite(wanted[i]) ? std::abs(wanted[i]) : 0;
    double noise = standard.noise ? standard.noise.values<double>()[i] : 0;
    double allowance = ofScale + ofElement * size;
    bool isJump = standard.hasTie && error > leastJump * allowance;
    double limit =
        absolute.value_or(std::max((isJump ? 0 : noise) + ofScale, relative.value_or(0) * scale)) +
        relative.value_or(ofElement) * size;
    if (error <= limit || (noise >= unbounded && !standard.hasTie))
      continue;
    if (isJump && (noise >= unbounded || error <= noise + allowance)) {
      result.verdict = std::max(result.verdict, Verdict::Tie);
      continue;
    }
    result.verdict = Verdict::Fault;
    ++result.worst.count;
    if (error > worstError) {
      worstError = error;
      worst = static_cast<int64_t>(i);
      result.worst.tolerance = isJump && !absolute ? limit + noise : limit;
    }
  }
  if (result.verdict == Verdict::Fault) {
    for (auto [stride, extent] : llvm::zip(rowMajorStrides(expected.shape()), expected.shape()))
      result.worst.index.push_back(worst / stride % extent);
    result.worst.expected = elementAt(expected, worst);
    result.worst.actual = elementAt(actual, worst);
    result.worst.total = expected.size();
  }
  return result;
}

Mismatch worstElement(const Tensor &expected, const Tensor &actual) {
  Mismatch worst = compare(expected, actual, {.tolerance = {0, 0}}).worst;
  worst.count = 0;
  return worst;
}

} // namespace glassine
