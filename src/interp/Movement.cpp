#include "interp/Movement.h"

#include "interp/Elementwise.h"
#include "ir/ShapeRules.h"
#include "support/Error.h"

#include <cstring>
#include <numeric>

namespace glassine {

namespace {
/// Element `index` is the tensor's element `offset + sum(index * strides)`.
struct View {
  explicit View(const Tensor &tensor) : tensor(tensor), strides(rowMajorStrides(tensor.shape())) {}

  int64_t position(ArrayRef<int64_t> index) const {
    return std::inner_product(index.begin(), index.end(), strides.begin(), offset);
  }

  Tensor tensor;
  Extents strides;
  int64_t offset = 0;
};
} // namespace

static void copy(const View &from, const View &to, ArrayRef<int64_t> shape) {
  if (elementCount(shape) == 0)
    return;
  ArrayRef<int64_t> rows = shape.empty() ? shape : shape.drop_back();
  int64_t rowCount = elementCount(rows), columns = shape.empty() ? 1 : shape.back();
  int64_t fromStep = shape.empty() ? 0 : from.strides.back();
  int64_t toStep = shape.empty() ? 0 : to.strides.back();
  Extents index(rows.size(), 0);
  visitDType(from.tensor.dtype(), [&]<typename T>() {
    for (int64_t row = 0; row < rowCount; ++row, advance(index, rows)) {
      const T *source = &from.tensor.values<T>()[from.position(index)];
      T *target = &to.tensor.values<T>()[to.position(index)];
      for (int64_t column = 0; column < columns; ++column)
        target[column * toStep] = source[column * fromStep];
    }
  });
}

static Tensor materialize(const View &view, ArrayRef<int64_t> shape) {
  Tensor result = Tensor::uninitialized(view.tensor.dtype(), shape);
  copy(view, View(result), shape);
  return result;
}

static View broadcastView(const Tensor &input, size_t rank) {
  View view(input);
  for (auto [stride, extent] : llvm::zip(view.strides, input.shape()))
    if (extent == 1)
      stride = 0;
  view.strides.insert(view.strides.begin(), rank - input.rank(), 0);
  return view;
}

Tensor iota(ArrayRef<int64_t> shape, int64_t axis) {
  Tensor result = Tensor::uninitialized(DType::I64, shape);
  int64_t stride = rowMajorStrides(shape)[axis];
  for (int64_t i = 0; i < result.size(); ++i)
    result.values<int64_t>()[i] = i / stride % shape[axis];
  return result;
}

Tensor transpose(const Tensor &input, ArrayRef<int64_t> permutation) {
  if (llvm::is_sorted(permutation))
    return input;
  View view(input);
  view.strides = permute<int64_t>(view.strides, permutation);
  return materialize(view, permute(input.shape(), permutation));
}

Tensor broadcast(const Tensor &input, ArrayRef<int64_t> shape) {
  if (input.shape() == shape)
    return input;
  return materialize(broadcastView(input, shape.size()), shape);
}

Tensor slice(const Tensor &input, ArrayRef<int64_t> starts, ArrayRef<int64_t> steps,
             ArrayRef<int64_t> shape) {
  if (elementCount(shape) == 0)
    return {input.dtype(), shape};
  View view(input);
  for (auto [stride, limit, start, step, extent] :
       llvm::zip(view.strides, input.shape(), starts, steps, shape)) {
    __int128 last = start + static_cast<__int128>(extent - 1) * step;
    if (start < 0 || start >= limit || last < 0 || last >= limit)
      fail<InternalError>("no guard stopped a slice from leaving {0}", input.describeType());
    view.offset += start * stride;
    // A step that is never taken may be large enough to overflow.
    stride *= extent > 1 ? step : 0;
  }
  return materialize(view, shape);
}

Tensor concat(ArrayRef<Tensor> inputs, int64_t axis, ArrayRef<int64_t> shape) {
  View target(Tensor::uninitialized(inputs.front().dtype(), shape));
  for (const Tensor &input : inputs) {
    copy(View(input), target, input.shape());
    target.offset += input.shape()[axis] * target.strides[axis];
  }
  return target.tensor;
}

Tensor pad(const Tensor &input, const Tensor &fill, ArrayRef<int64_t> before,
           ArrayRef<int64_t> shape) {
  View source(input), target(materialize(broadcastView(fill, shape.size()), shape));
  Extents overlap;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (before[axis] >= shape[axis] || before[axis] <= -input.shape()[axis])
      return target.tensor;
    int64_t first = std::max<int64_t>(before[axis], 0);
    overlap.push_back(std::min(before[axis] + input.shape()[axis], shape[axis]) - first);
    source.offset += (first - before[axis]) * source.strides[axis];
    target.offset += first * target.strides[axis];
  }
  copy(source, target, overlap);
  return target.tensor;
}

Tensor gather(const Tensor &data, ArrayRef<Tensor> indices, ArrayRef<int64_t> axes,
              ArrayRef<int64_t> shape) {
  SmallVector<View> indexViews;
  for (const Tensor &index : indices)
    indexViews.push_back(broadcastView(castElements(index, DType::I64), shape.size()));
  Tensor result = Tensor::uninitialized(data.dtype(), shape);
  int64_t width = byteWidth(data.dtype());
  Extents index(shape.size(), 0);
  for (int64_t i = 0; i < result.size(); ++i, advance(index, shape)) {
    const View *next = indexViews.begin();
    int64_t position = 0;
    for (auto [axis, extent] : llvm::zip(axes, data.shape())) {
      int64_t at = axis >= 0 ? index[axis] : next->tensor.values<int64_t>()[next->position(index)];
      next += axis < 0;
      if (at < -extent || at >= extent)
        fail<RunError>("index {0} is out of range for an axis of size {1}{2}", at, extent,
                       describeElement(i, shape));
      position = position * extent + (at < 0 ? at + extent : at);
    }
    std::memcpy(result.data() + i * width, data.data() + position * width, width);
  }
  return result;
}

Tensor updateSlice(const Tensor &data, const Tensor &updates, const Tensor &kept, int64_t axis,
                   ArrayRef<int64_t> shape) {
  View counts = broadcastView(kept, shape.size()), old(data), added(updates);
  Tensor result(data.dtype(), shape);
  int64_t width = byteWidth(data.dtype());
  Extents index(shape.size(), 0);
  for (int64_t i = 0; i < result.size(); ++i, advance(index, shape)) {
    int64_t count = kept.values<int64_t>()[counts.position(index)];
    const View &source = index[axis] < count ? old : added;
    int64_t skipped = index[axis] < count ? 0 : count;
    if (index[axis] - skipped < source.tensor.shape()[axis])
      std::memcpy(result.data() + i * width,
                  source.tensor.data() +
                      (source.position(index) - skipped * source.strides[axis]) * width,
                  width);
  }
  return result;
}

void copyIntoCorner(const Tensor &source, const Tensor &target) {
  copy(View(source), View(target), source.shape());
}

std::string describeElement(int64_t position, ArrayRef<int64_t> shape) {
  Extents index;
  for (auto [stride, extent] : llvm::zip(rowMajorStrides(shape), shape))
    index.push_back(position / stride % extent);
  return shape.empty() ? "" : format(" at element [{0}]", llvm::iterator_range(index));
}

} // namespace glassine
