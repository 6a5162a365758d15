#pragma once

#include "ir/ops/GraphOps.h"
#include "ir/ops/Schedules.h"

#include <vector>

namespace glassine {

/// Winograd's F(m, r), which makes m neighbouring outputs of a window of r with m + r - 1 products:
/// `outputs = fromProducts * ((toWeights * weights) o (toInputs * inputs))`.
struct Winograd {
  using Matrix = std::vector<std::vector<double>>;

  /// The number of products must be 1, or even and at most `maxWinogradProducts`.
  Winograd(int64_t outputs, int64_t taps);

  Matrix toInputs, toWeights, fromProducts;
};

/// The method for a whole window, which applies each axis's matrices along that axis.
///
/// A window that is longer than r is cut into parts, and the last is filled up with zeros. Parts
/// act as more input channels: a window of 7 by F(5, 4) is 8 products, each over twice the
/// channels.
struct Patch {
  Patch(PatchAttr patch, ArrayRef<int64_t> window);

  /// For each axis, m, r, the number of products, and the number of parts.
  Extents outputs, taps, products, parts;
  std::vector<Winograd> methods;
};

/// How many patches cover each spatial axis of the result. The outputs of a patch lie as far apart
/// as the taps, so with a dilation of 2, one patch has the even outputs of a stretch and the next
/// has the odd ones.
Shape patchCounts(ConvOp conv, ArrayRef<int64_t> outputs);

/// Multiplies each line along `axis` of a row-major array by the matrix, and updates `shape`.
/// `combine(row, line)` gives one element of a product.
template <typename T, typename Combine>
std::vector<T> transformAlong(const std::vector<T> &array, Extents &shape, size_t axis,
                              const Winograd::Matrix &matrix, Combine combine) {
  int64_t length = shape[axis], inner = elementCount(ArrayRef(shape).drop_front(axis + 1));
  shape[axis] = std::ssize(matrix);
  std::vector<T> result(elementCount(shape));
  SmallVector<const T *, maxWinogradProducts> line(length);
  for (int64_t outer = 0; outer < std::ssize(array) / (length * inner); ++outer) {
    for (int64_t within = 0; within < inner; ++within) {
      for (int64_t i = 0; i < length; ++i)
        line[i] = &array[(outer * length + i) * inner + within];
      for (int64_t i = 0; i < shape[axis]; ++i)
        result[(outer * shape[axis] + i) * inner + within] = combine(matrix[i], line);
    }
  }
  return result;
}

} // namespace glassine
