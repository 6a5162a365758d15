#pragma once

#include "tensor/Tensor.h"

/// The ops that move elements, as GraphOps.td defines them. `shape` is the result's.
namespace glassine {

Tensor iota(ArrayRef<int64_t> shape, int64_t axis);
Tensor transpose(const Tensor &input, ArrayRef<int64_t> permutation);
Tensor broadcast(const Tensor &input, ArrayRef<int64_t> shape);
Tensor slice(const Tensor &input, ArrayRef<int64_t> starts, ArrayRef<int64_t> steps,
             ArrayRef<int64_t> shape);
Tensor concat(ArrayRef<Tensor> inputs, int64_t axis, ArrayRef<int64_t> shape);
Tensor pad(const Tensor &input, const Tensor &fill, ArrayRef<int64_t> before,
           ArrayRef<int64_t> shape);
Tensor gather(const Tensor &data, ArrayRef<Tensor> indices, ArrayRef<int64_t> axes,
              ArrayRef<int64_t> shape);
Tensor updateSlice(const Tensor &data, const Tensor &updates, const Tensor &kept, int64_t axis,
                   ArrayRef<int64_t> shape);

/// Overwrites the elements of `target` that have the indices of `source`, which is no larger.
void copyIntoCorner(const Tensor &source, const Tensor &target);

/// Steps `index` to the next in row-major order, and from the last back to the first.
inline void advance(Extents &index, ArrayRef<int64_t> shape) {
  for (size_t axis = index.size(); axis-- > 0 && ++index[axis] == shape[axis];)
    index[axis] = 0;
}

/// A row-major position as errors show it: " at element [0, 2]", or nothing for rank 0.
std::string describeElement(int64_t position, ArrayRef<int64_t> shape);

} // namespace glassine
