#include "codegen/generators/common/TensorAccess.h"

#include "ir/Origin.h"

namespace glassine {

SmallVector<Index> broadcastIndices(ArrayRef<Index> indices, ArrayRef<Dim> shape) {
  SmallVector<Index> own(indices.take_back(shape.size()));
  for (auto [index, extent] : llvm::zip(own, shape))
    if (extent == 1)
      index = 0;
  return own;
}

Address TensorAccess::atOffset(Index offset, ArrayRef<Index> indices) const {
  return {.buffer = buffer,
          .offset = offset,
          .tensor = emit->builder.getStringAttr(nameOf(tensor)),
          .indices = SmallVector<Index>(indices)};
}

Address TensorAccess::element(ArrayRef<Index> indices) const {
  Index offset = start();
  for (auto [index, stride] : llvm::zip(indices, strides()))
    offset = offset + index * emit->dim(stride);
  return atOffset(offset, indices);
}

Address TensorAccess::at(const Point &point) const {
  Shape steps = broadcastStrides(shape(), strides(), point.shape().size());
  Address result =
      atOffset(start() + point.offset(steps), broadcastIndices(point.indices(), shape()));
  for (auto [perLane, extent] : llvm::zip(point.laneIndices().take_back(shape().size()), shape()))
    result.laneIndices.push_back(extent == 1 ? nullptr : perLane);
  result.stride = emit->dim(point.laneStride(steps));
  if (std::optional<int64_t> axis = point.laneAxis(); axis && !result.stride.is(0))
    result.axis = *axis - std::ssize(point.shape()) + std::ssize(shape());
  return result;
}

} // namespace glassine
