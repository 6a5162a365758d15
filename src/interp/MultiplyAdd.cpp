// Probes, `diff` and `report` spend most of their time here, so unlike the interpreter's other
// loops these are tiled.

#include "interp/MultiplyAdd.h"

#include "interp/Elementwise.h"
#include "support/Progress.h"

#include <cstring>
#include <vector>

namespace glassine {

/// A tile of sums fits the registers of AVX2, and a block of the right operand the second cache.
constexpr int64_t tileRows = 3, tileColumns = 16, blockDepth = 128, blockColumns = 256;

namespace {
/// Rows of a row-major matrix.
template <typename T>
struct Rows {
  T *operator[](int64_t row) const { return start + row * stride; }

  T *start;
  int64_t stride;
};
} // namespace

/// `panel` has `depth` rows of `tileColumns`.
#ifdef __x86_64__
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
static void addPanel(Rows<const double> left, const double *panel, Rows<double> sums, int64_t rows,
                     int64_t depth) {
  using Vector = double __attribute__((vector_size(tileColumns * sizeof(double))));
  for (int64_t first = 0; first < rows; first += tileRows) {
    // A tile that overhangs repeats the last row.
    auto rowOf = [&](int64_t i) { return std::min(first + i, rows - 1); };
    Vector tile[tileRows];
    for (int64_t i = 0; i < tileRows; ++i)
      std::memcpy(&tile[i], sums[rowOf(i)], sizeof(Vector));
    for (int64_t p = 0; p < depth; ++p) {
      Vector right;
      std::memcpy(&right, panel + p * tileColumns, sizeof right);
      for (int64_t i = 0; i < tileRows; ++i)
        tile[i] += left[rowOf(i)][p] * right;
    }
    for (int64_t i = 0; i < tileRows; ++i)
      std::memcpy(sums[rowOf(i)], &tile[i], sizeof(Vector));
  }
}

/// The same for a panel of which only the first `columns` count.
static void addNarrowPanel(Rows<const double> left, const double *panel, Rows<double> sums,
                           int64_t rows, int64_t depth, int64_t columns) {
  std::vector<double> padded(rows * tileColumns);
  Rows<double> wide{padded.data(), tileColumns};
  for (int64_t row = 0; row < rows; ++row)
    std::copy_n(sums[row], columns, wide[row]);
  addPanel(left, panel, wide, rows, depth);
  for (int64_t row = 0; row < rows; ++row)
    std::copy_n(wide[row], columns, sums[row]);
}

/// The right operand is widened a block at a time, since it may be a model's largest weight.
template <typename T>
static void addInDoubles(const Tensor &lhs, const Tensor &rhs, const Tensor &sums) {
  int64_t batch = lhs.shape()[0], m = lhs.shape()[1], k = lhs.shape()[2], n = rhs.shape()[2];
  Tensor block(DType::F64, {std::min(k, blockDepth), blockColumns});
  for (int64_t b = 0; b < batch; ++b) {
    for (int64_t j = 0; j < n; j += blockColumns) {
      tick();
      for (int64_t p = 0; p < k; p += blockDepth) {
        int64_t depth = std::min(k - p, blockDepth), width = std::min(n - j, blockColumns);
        auto panelAt = [&](int64_t column) { return &block.values<double>()[column * depth]; };
        Rows<const T> right{&rhs.values<T>()[(b * k + p) * n + j], n};
        int64_t whole = width - width % tileColumns;
        for (int64_t row = 0; row < depth; ++row) {
          for (int64_t c = 0; c < whole; c += tileColumns)
            std::copy_n(right[row] + c, tileColumns, panelAt(c) + row * tileColumns);
          if (whole < width)
            std::copy(right[row] + whole, right[row] + width, panelAt(whole) + row * tileColumns);
        }
        Rows<const double> left{lhs.values<double>().data() + b * m * k + p, k};
        auto sumsAt = [&](int64_t column) {
          return Rows<double>{sums.values<double>().data() + b * m * n + j + column, n};
        };
        for (int64_t c = 0; c < whole; c += tileColumns)
          addPanel(left, panelAt(c), sumsAt(c), m, depth);
        if (whole < width)
          addNarrowPanel(left, panelAt(whole), sumsAt(whole), m, depth, width - whole);
      }
    }
  }
}

static void addWrapping(const Tensor &lhs, const Tensor &rhs, const Tensor &sums) {
  int64_t batch = lhs.shape()[0], m = lhs.shape()[1], k = lhs.shape()[2], n = rhs.shape()[2];
  for (int64_t row = 0; row < batch * m; ++row)
    for (int64_t p = 0; p < k; ++p)
      for (int64_t j = 0; j < n; ++j)
        sums.values<uint64_t>()[row * n + j] +=
            lhs.values<uint64_t>()[row * k + p] * rhs.values<uint64_t>()[(row / m * k + p) * n + j];
}

static double largestMagnitude(const Tensor &tensor) {
  return visitDType(tensor.dtype(), [&]<typename T>() {
    double largest = 0;
    for (T element : tensor.values<T>())
      largest = std::max(largest, std::abs(static_cast<double>(static_cast<Widened<T>>(element))));
    return largest;
  });
}

DType sumTypeOf(const Tensor &lhs, const Tensor &rhs, int64_t terms) {
  constexpr double exactIntegers = 0x1p52;
  return isFloat(lhs.dtype()) ||
                 largestMagnitude(lhs) * largestMagnitude(rhs) * static_cast<double>(terms) <
                     exactIntegers
             ? DType::F64
             : DType::U64;
}

void multiplyAdd(const Tensor &lhs, const Tensor &rhs, const Tensor &sums) {
  Tensor left = castElements(lhs, sums.dtype());
  if (sums.dtype() == DType::U64)
    addWrapping(left, castElements(rhs, DType::U64), sums);
  else if (rhs.dtype() == DType::F32)
    addInDoubles<float>(left, rhs, sums);
  else
    addInDoubles<double>(left, castElements(rhs, DType::F64), sums);
}

Tensor roundSums(const Tensor &sums, DType dtype) {
  bool isWhole = !isFloat(dtype) && sums.dtype() == DType::F64;
  return castElements(isWhole ? castElements(sums, DType::I64) : sums, dtype);
}

} // namespace glassine
