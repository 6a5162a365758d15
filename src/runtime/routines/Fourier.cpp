// The discrete Fourier transform, in float64 and in O(n log n) for every length.

#include "runtime/routines/Support.h"

#include <array>
#include <numbers>

using namespace glassine::runtime;

namespace {
/// A complex number. `std::complex` would call a library function for each product that is NaN.
struct Complex {
  double re, im;

  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
  Complex conjugate() const { return {re, -im}; }
};

/// exp(-2 pi i k / n), exact at the quarter turns.
Complex rootOfUnity(int64_t k, int64_t n) {
  double angle = std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n);
  Complex root{std::cos(angle), -std::sin(angle)};
  for (int64_t quarter = 4 * k / n; quarter > 0; --quarter)
    root = {root.im, -root.re};
  return root;
}

/// Stockham's transform, for a length with only small factors. Each pass splits every sequence
/// into `radix` interleaved ones, so the result needs no reordering.
class SmoothTransform {
public:
  /// A pass takes time in proportion to its radix. Beyond these, a convolution is quicker.
  static constexpr std::array<int64_t, 10> radices{4, 2, 3, 5, 7, 11, 13, 17, 19, 23};

  static bool suits(int64_t length) {
    for (int64_t radix : radices)
      while (length % radix == 0)
        length /= radix;
    return length == 1;
  }

  explicit SmoothTransform(int64_t length) : roots(length) {
    for (int64_t k = 0; k < length; ++k)
      roots[k] = rootOfUnity(k, length);
  }

  int64_t size() const { return std::ssize(roots); }

  /// Uses both arrays, and leaves the result at `x`.
  void apply(Complex *&x, Complex *&spare) const {
    int64_t sequences = 1;
    for (int64_t radix : radices) {
      for (; size() / sequences % radix == 0; sequences *= radix) {
        if (radix == 4)
          splitInFour(x, spare, sequences);
        else
          split(x, spare, sequences, radix);
        std::swap(x, spare);
      }
    }
  }

private:
  void splitInFour(const Complex *from, Complex *to, int64_t sequences) const {
    int64_t part = size() / 4;
    for (int64_t at = 0; at < part; at += sequences) {
      Complex once = roots[at], twice = roots[2 * at], thrice = roots[3 * at];
      for (int64_t s = 0; s < sequences; ++s) {
        const Complex *x = from + at + s;
        Complex *y = to + 4 * at + s;
        Complex even = x[0] + x[2 * part], odd = x[part] + x[3 * part];
        Complex evenGap = x[0] - x[2 * part], oddGap = x[part] - x[3 * part];
        Complex turned{oddGap.im, -oddGap.re};
        y[0] = even + odd;
        y[sequences] = (evenGap + turned) * once;
        y[2 * sequences] = (even - odd) * twice;
        y[3 * sequences] = (evenGap - turned) * thrice;
      }
    }
  }

  void split(const Complex *from, Complex *to, int64_t sequences, int64_t radix) const {
    int64_t part = size() / radix;
    for (int64_t k = 0; k < radix; ++k) {
      std::array<Complex, radices.back()> weights;
      for (int64_t j = 0; j < radix; ++j)
        weights[j] = roots[j * k % radix * part];
      for (int64_t at = 0; at < part; at += sequences) {
        for (int64_t s = 0; s < sequences; ++s) {
          Complex sum = from[at + s];
          for (int64_t j = 1; j < radix; ++j)
            sum = sum + from[at + s + j * part] * weights[j];
          to[radix * at + k * sequences + s] = sum * roots[k * at];
        }
      }
    }
  }

  std::vector<Complex> roots;
};

/// Any other length becomes a convolution with a chirp, of a length that suits, as Bluestein
/// showed.
class Transform {
public:
  explicit Transform(int64_t length)
      : length(length), smooth(SmoothTransform::suits(length)
                                   ? length
                                   : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length))) {
    if (room() == length)
      return;
    std::vector<Complex> scratch(2 * room());
    Complex *x = scratch.data(), *spare = x + room();
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
      chirp.push_back(rootOfUnity(square, 2 * length));
      x[k] = x[(room() - k) % room()] =
          chirp[k].conjugate() * Complex{1 / static_cast<double>(room()), 0};
    }
    smooth.apply(x, spare);
    filter.assign(x, x + room());
  }

  /// The elements that each of the two arrays needs.
  int64_t room() const { return smooth.size(); }

  /// Returns whichever of the arrays has the result.
  const Complex *apply(Complex *x, Complex *spare) const {
    if (chirp.empty()) {
      smooth.apply(x, spare);
      return x;
    }
    for (int64_t k = 0; k < room(); ++k)
      x[k] = k < length ? x[k] * chirp[k] : Complex();
    smooth.apply(x, spare);
    for (int64_t k = 0; k < room(); ++k)
      x[k] = (x[k] * filter[k]).conjugate();
    smooth.apply(x, spare);
    for (int64_t k = 0; k < length; ++k)
      x[k] = x[k].conjugate() * chirp[k];
    return x;
  }

  int64_t length;

private:
  SmoothTransform smooth;
  std::vector<Complex> chirp, filter;
};
} // namespace

template <typename T>
static void transformRows(Invocation &call) {
  int64_t rows = call.shape(0)[0], samples = call.shape(0)[1], parts = call.shape(0)[2];
  int64_t length = call.integers[0];
  bool isInverse = call.integers[1], isOneSided = call.integers[2],
       isReal = isInverse && isOneSided;
  if (length < 1)
    refuse("the transform's length must be positive, not ", length);
  int64_t half = length / 2 + 1, bins = isOneSided && !isInverse ? half : length;
  int64_t resultParts = isReal ? 1 : 2, used = std::min(samples, isReal ? half : length);
  std::span<T> result = call.result<T>(0, {rows, bins, resultParts});
  if (result.empty())
    return;
  Transform &transform = Invocation::keptIn(call.site.lasting, [&] { return Transform(length); });
  if (transform.length != length)
    transform = Transform(length);

  // The inverse is the conjugate of the transform of the conjugate.
  double sign = isInverse ? -1 : 1, divisor = isInverse ? static_cast<double>(length) : 1;
  int64_t room = transform.room();
  forEachTask<Complex>(call, rows, 16 * room, 2 * room, [&](int64_t row, std::span<Complex> x) {
    auto signal = call.operand<T>(0).subspan(row * samples * parts);
    std::fill_n(x.begin(), length, Complex());
    for (int64_t k = 0; k < used; ++k)
      x[k] = {signal[k * parts], parts == 2 ? sign * signal[k * parts + 1] : 0};
    for (int64_t k = half; isReal && k < length; ++k)
      x[k] = x[length - k].conjugate();
    const Complex *y = transform.apply(x.data(), &x[room]);
    T *out = &result[row * bins * resultParts];
    for (int64_t k = 0; k < bins; ++k) {
      *out++ = static_cast<T>(y[k].re / divisor);
      if (!isReal)
        *out++ = static_cast<T>(sign * y[k].im / divisor);
    }
  });
}

/// floats[rows, samples, 1 or 2] [length, whether it is the inverse, whether the spectrum is
/// one-sided] -> floats[rows, bins, 1 or 2]. The last axis has the real and imaginary parts.
GLASSINE_ROUTINE(fourier) {
  visitFloats(call.operands[0], [&]<typename T>() { transformRows<T>(call); });
}
