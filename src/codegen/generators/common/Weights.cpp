#include "codegen/generators/common/Weights.h"

#include "codegen/generators/common/Elements.h"
#include "ir/ops/OpRoles.h"
#include "passes/Dequantization.h"
#include "support/Error.h"

namespace glassine {

/// Where the op reads the operand for its result's element at `point`.
static SmallVector<Index> sourceIndices(Emitter &emit, mlir::OpOperand &operand,
                                        const Point &point) {
  Operation *op = operand.getOwner();
  ArrayRef<Dim> shape = shapeOf(operand.get());
  if (isa<ReshapeOp>(op))
    return unflatten(emit, point.offset(denseStrides(point.shape())), shape);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return SmallVector<Index>(
        permute(point.indices(), inversePermutation(transpose.getPermutation())));
  SmallVector<Index> indices(point.indices().take_back(shape.size()));
  auto slice = dyn_cast<SliceOp>(op);
  for (auto [axis, index] : llvm::enumerate(indices)) {
    if (shape[axis] == 1)
      index = 0;
    else if (slice)
      index = emit.dim(slice.getStarts()[axis]) + index * slice.getSteps()[axis];
  }
  return indices;
}

static Number elementsAt(Kernel &kernel, Value tensor, ArrayRef<Index> indices, int64_t laneAxis,
                         Lanes lanes) {
  if (laneAxis == noAxis && lanes.width > 1)
    return elementsAt(kernel, tensor, indices, noAxis, {}).splat(lanes.width);
  Point point(kernel.emit, shapeOf(tensor));
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis)
    point = axis == laneAxis ? point.at(axis, indices[axis], lanes) : point.at(axis, indices[axis]);

  Operation *op = tensor.getDefiningOp();
  Elements elements(kernel, point);
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    if (!isView(op) && !readsPointwise(operand))
      continue;
    std::optional<int64_t> axis = followAxis(operand, laneAxis);
    if (!axis)
      fail<InternalError>("a kernel dequantises weights whose columns are not along one axis");
    Number value =
        elementsAt(kernel, operand.get(), sourceIndices(kernel.emit, operand, point), *axis, lanes);
    if (isView(op))
      return value;
    elements.define(operand.get(), value);
  }
  return elements.of(tensor);
}

Number weightsAt(Kernel &kernel, ArrayRef<Index> indices, Lanes lanes) {
  return elementsAt(kernel, kernel.anchor->getOperand(1), indices,
                    columnAxisOfWeights(kernel.anchor), lanes);
}

} // namespace glassine
