#include "ir/ShapeRules.h"

#include "support/Error.h"

#include "llvm/ADT/Sequence.h"

namespace glassine {

Extents indicesOf(int64_t position, ArrayRef<int64_t> shape) {
  Extents indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    indices[axis] = position % shape[axis];
  return indices;
}

Axes inversePermutation(ArrayRef<int64_t> permutation) {
  Axes inverse(permutation.size());
  for (auto [position, axis] : llvm::enumerate(permutation))
    inverse[axis] = static_cast<int64_t>(position);
  return inverse;
}

Axes axisRange(int64_t begin, int64_t end) {
  return llvm::to_vector<4>(llvm::seq(begin, std::max(begin, end)));
}

Axes otherAxes(size_t rank, ArrayRef<int64_t> axes) {
  Axes others = axisRange(0, static_cast<int64_t>(rank));
  llvm::erase_if(others, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
  return others;
}

static bool areDistinctAxes(ArrayRef<int64_t> axes, size_t rank) {
  return otherAxes(rank, axes).size() + axes.size() == rank;
}

//===--- Shapes -----------------------------------------------------------------------------===//

Shape broadcastShapes(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  if (a.size() < b.size())
    std::swap(a, b);
  Shape result(a);
  for (auto [dim, other] : llvm::zip(llvm::reverse(result), llvm::reverse(b))) {
    if (dim == 1)
      dim = other;
    else if (other != 1 && other != dim)
      fail<ModelError>("dimensions {0} and {1} do not broadcast", dim, other);
  }
  return result;
}

Shape transposedShape(ArrayRef<Dim> input, ArrayRef<int64_t> permutation) {
  if (permutation.size() != input.size() || !areDistinctAxes(permutation, input.size()))
    fail<ModelError>("[{0}] is not a permutation of {1} axes", llvm::iterator_range(permutation),
                     input.size());
  return permute(input, permutation);
}

Shape concatenatedShape(ArrayRef<ArrayRef<Dim>> inputs, int64_t axis) {
  check(!inputs.empty(), "there is nothing to concatenate");
  Shape result(inputs.front());
  check(areDistinctAxes(axis, result.size()), "the axis is out of range");
  for (ArrayRef<Dim> input : inputs.drop_front()) {
    check(input.size() == result.size(), "ranks differ");
    for (int64_t other : otherAxes(result.size(), axis))
      check(input[other] == result[other], "dimensions differ outside the joined axis");
    result[axis] += input[axis];
  }
  return result;
}

Shape paddedShape(ArrayRef<Dim> input, ArrayRef<Dim> before, ArrayRef<Dim> after) {
  check(before.size() == input.size() && after.size() == input.size(),
        "each axis needs two amounts of padding");
  Shape result;
  for (auto [dim, low, high] : llvm::zip(input, before, after)) {
    result.push_back(dim + low + high);
    check(result.back().range().high >= 0, "the padding removes more than there is");
  }
  return result;
}

Shape reducedShape(ArrayRef<Dim> input, ArrayRef<int64_t> axes) {
  check(llvm::is_sorted(axes) && areDistinctAxes(axes, input.size()),
        "the axes must be in range, sorted and distinct");
  Shape result(input);
  for (int64_t axis : axes)
    result[axis] = 1;
  return result;
}

Shape matMulShape(ArrayRef<Dim> lhs, ArrayRef<Dim> rhs) {
  check(lhs.size() >= 2 && rhs.size() >= 2, "each operand needs at least two axes");
  check(lhs.back() == rhs[rhs.size() - 2], "inner dimensions differ");
  Shape result = broadcastShapes(lhs.drop_back(2), rhs.drop_back(2));
  result.append({lhs[lhs.size() - 2], rhs.back()});
  return result;
}

Shape pooledShape(ArrayRef<Dim> input, WindowAttr window) {
  size_t rank = window.getSize().size();
  check(rank >= 1 && input.size() == rank + 2,
        "the input needs a batch axis, a channel axis and one axis for each of the window's");
  check(llvm::all_equal({rank, window.getStrides().size(), window.getDilations().size(),
                         window.getBefore().size(), window.getAfter().size()}),
        "the window's size, strides, dilations and padding differ in length");
  Shape result(input.take_front(2));
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t size = window.getSize()[axis], stride = window.getStrides()[axis],
            dilation = window.getDilations()[axis];
    check(size > 0 && stride > 0 && dilation > 0,
          "the window's size, strides and dilations must be positive");
    Dim padded = input[axis + 2] + window.getBefore()[axis] + window.getAfter()[axis];
    result.push_back(floorDiv(padded - Dim(size - 1) * dilation - 1, stride) + 1);
    check(result.back().range().high >= 0, "the window is larger than the padded input");
  }
  return result;
}

Shape convolvedShape(ArrayRef<Dim> input, ArrayRef<Dim> weights, WindowAttr window,
                     int64_t groups) {
  Shape result = pooledShape(input, window);
  check(weights.size() == input.size(), "the input and the weights differ in rank");
  check(weights.drop_front(2) == ArrayRef(toDims(window.getSize())),
        "the weights do not have the window's size");
  check(groups > 0 && divideExactly(weights[0], groups),
        "the groups do not divide the output channels");
  check(input[1] == weights[1] * groups, "the input does not have the weights' channels");
  result[1] = weights[0];
  return result;
}

//===--- Strides ----------------------------------------------------------------------------===//

Shape denseStrides(ArrayRef<Dim> shape, ArrayRef<int64_t> order) {
  Shape strides(shape.size());
  Dim stride = 1;
  for (int64_t axis : llvm::reverse(order)) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape denseStrides(ArrayRef<Dim> shape) {
  return denseStrides(shape, axisRange(0, std::ssize(shape)));
}

Shape broadcastStrides(ArrayRef<Dim> shape, ArrayRef<Dim> strides, size_t rank) {
  Shape result(rank - shape.size(), Dim(0));
  for (auto [dim, stride] : llvm::zip(shape, strides))
    result.push_back(dim == 1 ? 0 : stride);
  return result;
}

std::optional<Dim> mergedStride(ArrayRef<Dim> shape, ArrayRef<Dim> strides,
                                ArrayRef<int64_t> axes) {
  std::optional<Dim> innermost;
  Dim extent = 1;
  for (int64_t axis : llvm::reverse(axes)) {
    if (shape[axis] == 1)
      continue;
    if (!innermost)
      innermost = strides[axis];
    if (strides[axis] != *innermost * extent)
      return std::nullopt;
    extent *= shape[axis];
  }
  return innermost.value_or(0);
}

std::optional<Shape> reshapedStrides(ArrayRef<Dim> shape, ArrayRef<Dim> strides,
                                     ArrayRef<Dim> target) {
  if (shape == target)
    return Shape(strides);
  if (product(shape) == 0)
    return denseStrides(target);
  // From the innermost axis, take axes from either side until both have the same extent.
  Shape result(target.size(), Dim(0));
  int64_t from = std::ssize(shape), to = std::ssize(target);
  while (to > 0) {
    int64_t fromEnd = from, toEnd = to;
    Dim have = 1, want = target[--to];
    while (have != want && (from > 0 || to > 0)) {
      // Where neither divides the other, the counts agree only by a guard, or further out.
      bool takeSource = to == 0 || (from > 0 && !divideExactly(have, want));
      if (takeSource)
        have *= shape[--from];
      else
        want *= target[--to];
    }
    std::optional<Dim> stride = mergedStride(shape, strides, axisRange(from, fromEnd));
    if (!stride)
      return std::nullopt;
    for (int64_t axis = toEnd - 1; axis >= to; --axis) {
      result[axis] = *stride;
      *stride *= target[axis];
    }
  }
  return result;
}

} // namespace glassine
