#include "passes/Dequantization.h"

#include "ir/Constant.h"
#include "ir/ScalarFn.h"
#include "ir/ShapeRules.h"

namespace glassine {

/// The most ops that may compute one tensor of weights, counted as a tree with its constants.
/// Unpacking 4-bit weights and zero points takes about 35.
constexpr int64_t maxDequantizingOps = 64;

bool mayDequantize(mlir::OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (isElementwise(op))
    return !isExpensive(functionOf(op));
  return isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp>(op) ||
         (isa<GatherOp>(op) && operand.getOperandNumber() > 0);
}

bool isDequantized(Value value) {
  SmallVector<Value> pending{value};
  for (int64_t count = 0; !pending.empty(); ++count) {
    Value next = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    std::optional<Extents> shape = constantValues(shapeOf(next));
    if (!op || !shape || llvm::is_contained(*shape, 0) || count == maxDequantizingOps ||
        (op->getNumOperands() == 0 && !isa<ConstantOp>(op)))
      return false;
    for (mlir::OpOperand &operand : op->getOpOperands()) {
      if (mayDequantize(operand))
        pending.push_back(operand.get());
      else if (!isa<GatherOp>(op) || !Constant::of(operand.get()))
        return false;
    }
  }
  return !Constant::of(value);
}

static std::optional<int64_t> followReshape(ArrayRef<Dim> from, ArrayRef<Dim> to, int64_t axis) {
  Dim stride = denseStrides(to)[axis];
  for (auto [source, extent, sourceStride] : llvm::enumerate(from, denseStrides(from)))
    if (sourceStride == stride && floorMod(extent, to[axis]) == 0)
      return source;
  return std::nullopt;
}

std::optional<int64_t> followAxis(mlir::OpOperand &operand, int64_t axis) {
  Operation *op = operand.getOwner();
  ArrayRef<Dim> from = shapeOf(operand.get()), to = shapeOf(op->getResult(0));
  if (axis == noAxis)
    return noAxis;
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return transpose.getPermutation()[axis];
  if (auto slice = dyn_cast<SliceOp>(op))
    return slice.getSteps()[axis] == 1 ? std::optional(axis) : std::nullopt;
  if (isa<ReshapeOp>(op))
    return followReshape(from, to, axis);
  int64_t own = axis - std::ssize(to) + std::ssize(from);
  return own < 0 || from[own] == 1 ? noAxis : own;
}

int64_t columnAxisOfWeights(Operation *contraction) {
  ArrayRef<Dim> shape = shapeOf(contraction->getOperand(1));
  int64_t axis = isa<ConvOp>(contraction) ? 0 : std::ssize(shape) - 1;
  return shape[axis] == 1 ? noAxis : axis;
}

} // namespace glassine
