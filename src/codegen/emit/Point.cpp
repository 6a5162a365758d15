#include "codegen/emit/Point.h"

#include "codegen/emit/Numbers.h"
#include "support/Error.h"

namespace glassine {

SmallVector<Index> unflatten(Emitter &emitter, Index counter, ArrayRef<Dim> shape) {
  SmallVector<Index> indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1)
      continue;
    if (product(shape.take_front(axis)) == 1) {
      indices[axis] = counter;
      break;
    }
    indices[axis] = counter % emitter.dim(shape[axis]);
    counter = counter / emitter.dim(shape[axis]);
  }
  return indices;
}

Point Point::at(ArrayRef<int64_t> axes, Index counter) const {
  Point moved = *this;
  moved.counters.push_back({Axes(axes), counter});
  for (auto [axis, index] : llvm::zip(axes, unflatten(*emitter, counter, permute(extents, axes))))
    moved.logical[axis] = index;
  return moved;
}

Point Point::at(ArrayRef<int64_t> axes, Index counter, Lanes lanes) const {
  Point moved = at(axes, counter);
  moved.laneAxes = Axes(axes);
  moved.vectorLanes = lanes;
  auto spanned = llvm::filter_to_vector(axes, [&](int64_t axis) { return extents[axis] != 1; });
  if (lanes.width == 1 || spanned.size() <= 1)
    return moved;
  Number rest(*emitter, DType::U64, emitter->sequence(counter, 1, lanes.width));
  for (int64_t axis : llvm::reverse(spanned)) {
    Number extent = rest.with(emitter->sequence(emitter->dim(extents[axis]), 0, lanes.width));
    moved.perLane[axis] = Number::apply(ScalarFn::Rem, {rest, extent}).value();
    rest = rest / extent;
  }
  return moved;
}

Point Point::steppedTo(Index counter) const {
  Point moved = *this;
  Index carry = counter - std::exchange(moved.counters.back().value, counter);
  auto axes =
      llvm::filter_to_vector(counters.back().axes, [&](int64_t a) { return extents[a] != 1; });
  for (int64_t axis : llvm::reverse(axes)) {
    Index &index = moved.logical[axis] = logical[axis] + carry;
    if (axis == axes.front())
      break;
    Value fits = emitter->less(index, emitter->dim(extents[axis]));
    index = {*emitter, emitter->select(fits, emitter->value(index), emitter->value(0))};
    carry = {*emitter, emitter->select(fits, emitter->value(0), emitter->value(1))};
  }
  return moved;
}

std::optional<int64_t> Point::laneAxis() const {
  for (int64_t axis : llvm::reverse(laneAxes))
    if (extents[axis] != 1)
      return axis;
  return std::nullopt;
}

Index Point::offset(ArrayRef<Dim> strides) const {
  Index total = 0;
  for (const Counter &counter : counters) {
    if (std::optional<Dim> stride = mergedStride(extents, strides, counter.axes))
      total = total + counter.value * emitter->dim(*stride);
    else
      for (int64_t axis : counter.axes)
        total = total + logical[axis] * emitter->dim(strides[axis]);
  }
  return total;
}

Dim Point::laneStride(ArrayRef<Dim> strides) const {
  if (vectorLanes.width == 1)
    return 0;
  std::optional<Dim> stride = mergedStride(extents, strides, laneAxes);
  if (!stride)
    throw InternalError("a vector runs over axes that are not nested in memory");
  return *stride;
}

Value Point::offsets(ArrayRef<Dim> strides) const {
  return emitter->sequence(offset(strides), emitter->dim(laneStride(strides)), vectorLanes.width);
}

} // namespace glassine
