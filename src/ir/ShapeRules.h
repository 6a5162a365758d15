#pragma once

#include "ir/Dialect.h"

/// How shapes and strides follow from others. Each rule serves both building and verifying an op,
/// and throws `ModelError` with the reason where the operands do not fit.
namespace glassine {

using Axes = SmallVector<int64_t, 4>;

/// Element `i` of the result is `values[permutation[i]]`. Any list of axes will do.
template <typename T>
SmallVector<T, 4> permute(ArrayRef<T> values, ArrayRef<int64_t> permutation) {
  SmallVector<T, 4> result;
  for (int64_t axis : permutation)
    result.push_back(values[axis]);
  return result;
}

/// The indices of element number `position` in a row-major tensor.
Extents indicesOf(int64_t position, ArrayRef<int64_t> shape);

Axes inversePermutation(ArrayRef<int64_t> permutation);
/// The axes in [begin, end).
Axes axisRange(int64_t begin, int64_t end);
/// The axes below `rank` that are not in `axes`, in order.
Axes otherAxes(size_t rank, ArrayRef<int64_t> axes);

Shape broadcastShapes(ArrayRef<Dim> a, ArrayRef<Dim> b);
Shape transposedShape(ArrayRef<Dim> input, ArrayRef<int64_t> permutation);
Shape concatenatedShape(ArrayRef<ArrayRef<Dim>> inputs, int64_t axis);
Shape paddedShape(ArrayRef<Dim> input, ArrayRef<Dim> before, ArrayRef<Dim> after);
Shape reducedShape(ArrayRef<Dim> input, ArrayRef<int64_t> axes);
Shape matMulShape(ArrayRef<Dim> lhs, ArrayRef<Dim> rhs);
/// A symbolic extent may come out negative, which a guard must rule out.
Shape pooledShape(ArrayRef<Dim> input, WindowAttr window);
Shape convolvedShape(ArrayRef<Dim> input, ArrayRef<Dim> weights, WindowAttr window, int64_t groups);

/// The strides of a dense tensor whose axes lie in `order`, outermost first.
Shape denseStrides(ArrayRef<Dim> shape, ArrayRef<int64_t> order);
Shape denseStrides(ArrayRef<Dim> shape);
/// The strides with which a tensor is read when it broadcasts to `rank` axes.
Shape broadcastStrides(ArrayRef<Dim> shape, ArrayRef<Dim> strides, size_t rank);
/// The strides that show the same memory under `target`, unless a copy is needed.
std::optional<Shape> reshapedStrides(ArrayRef<Dim> shape, ArrayRef<Dim> strides,
                                     ArrayRef<Dim> target);
/// The one stride that steps through `axes` as if they were a single axis, if there is one.
std::optional<Dim> mergedStride(ArrayRef<Dim> shape, ArrayRef<Dim> strides, ArrayRef<int64_t> axes);

} // namespace glassine
