#pragma once

#include "ir/GraphOps.h"

/// How kernels treat each graph op. Planning and the generators must agree on this.
namespace glassine {

/// Costs nothing: its users read the operand's memory with other strides.
inline bool isView(Operation *op) { return isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp>(op); }

/// Any element can be computed alone, so it fits into any loop nest over its shape.
inline bool isPointwise(Operation *op) { return isa<MapOp, GatherOp, PadOp, IotaOp, DimsOp>(op); }

/// Sweeps over whole rows of its input, which may be computed on the way.
inline bool isRowwise(Operation *op) { return isa<ReduceOp, ScanOp, SoftmaxOp, NormOp>(op); }

/// Dictates the loop nest of its kernel, which can therefore have only one.
inline bool isAnchor(Operation *op) {
  return isRowwise(op) || isa<MatMulOp, ConvOp, PoolOp, ScatterOp>(op);
}

/// Each output channel is a window over the same input channel.
inline bool isChannelwise(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  return isa<PoolOp>(op) || (conv && conv.getGroups() > 1 && shapeOf(conv)[1] == conv.getGroups() &&
                             shapeOf(conv.getWeights())[1] == 1);
}

inline bool isContraction(Operation *op) { return isa<MatMulOp, ConvOp>(op) && !isChannelwise(op); }

/// Whether the op wants this operand one element at a time, at its loop's own position, so that it
/// need not be in memory.
inline bool readsPointwise(mlir::OpOperand &operand) {
  Operation *op = operand.getOwner();
  return isa<MapOp>(op) || isRowwise(op) ||
         (isa<GatherOp, ScatterOp, PadOp>(op) && operand.getOperandNumber() > 0);
}

/// Whether some tap of the window may fall outside the input.
inline bool hasPadding(WindowAttr window) {
  auto mayBePositive = [](const Dim &amount) { return !provablyAtMost(amount, 0); };
  return llvm::any_of(window.getBefore(), mayBePositive) ||
         llvm::any_of(window.getAfter(), mayBePositive);
}

/// Whether the sum at each tap is so short that finding the tap's row would cost about as much, and
/// so that its channels need not share cache lines.
inline bool hasFewChannels(ConvOp conv) { return provablyAtMost(shapeOf(conv.getWeights())[1], 8); }

} // namespace glassine
