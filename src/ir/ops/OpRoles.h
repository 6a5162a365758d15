#pragma once

#include "ir/ShapeRules.h"
#include "ir/ops/GraphOps.h"

/// How kernels treat each graph op. Planning, the verifier and the generators must agree on this.
namespace glassine {

/// Whether the op costs nothing, because its users read the operand's memory with other strides.
inline bool isView(Operation *op) { return isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp>(op); }

/// Whether any element can be computed alone, so that the op fits into any loops over its shape.
inline bool isPointwise(Operation *op) {
  return isElementwise(op) || isa<GatherOp, PadOp, IotaOp, DimsOp>(op);
}

/// Whether the op sweeps over whole rows of its input, which may be computed on the way.
inline bool isRowwise(Operation *op) { return isa<ReduceOp, ScanOp, SoftmaxOp, NormOp>(op); }

/// Whether the op dictates the loops of its kernel. A kernel has at most one such op.
inline bool isAnchor(Operation *op) {
  return isRowwise(op) || isa<MatMulOp, BlockMatMulOp, AttentionOp, ConvOp, PoolOp, ScatterOp>(op);
}

/// Whether each output channel comes from a window over the same input channel.
inline bool isChannelwise(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  return isa<PoolOp>(op) || (conv && conv.getGroups() > 1 && shapeOf(conv)[1] == conv.getGroups() &&
                             shapeOf(conv.getWeights())[1] == 1);
}

/// The input and output channels in each group of a convolution, or 0 where only a run will tell.
/// A pooling has one of each.
struct GroupSizes {
  int64_t inputs = 1, outputs = 1;
};

inline GroupSizes groupSizesOf(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv)
    return {};
  return {shapeOf(conv.getWeights())[1].constant().value_or(0),
          shapeOf(conv)[1].constant().value_or(0) / conv.getGroups()};
}

/// Whether the op is a convolution of floats with several whole groups to a vector of channels.
inline bool hasSmallGroups(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  auto [inputs, outputs] = groupSizesOf(op);
  return conv && conv.getGroups() > 1 && isFloat(dtypeOf(conv)) && llvm::isPowerOf2_64(inputs) &&
         llvm::isPowerOf2_64(outputs) && inputs <= outputs && outputs <= 8;
}

inline bool isContraction(Operation *op) { return isa<MatMulOp, ConvOp>(op) && !isChannelwise(op); }

inline bool isIntegerProduct(Operation *op) { return !zeroPointsOf(op).empty(); }

/// Whether a matrix product or a convolution has its weights from this operand.
inline bool isWeights(mlir::OpOperand &operand) {
  if (isa<BlockMatMulOp>(operand.getOwner()))
    return operand.getOperandNumber() > 0;
  return isa<MatMulOp, ConvOp>(operand.getOwner()) && operand.getOperandNumber() == 1;
}

/// Whether the op reads this operand down its columns, as attention reads a mask: its vectors hold
/// several queries for one key.
inline bool readsColumnwise(mlir::OpOperand &operand) {
  return isa<AttentionOp>(operand.getOwner()) && operand.getOperandNumber() >= 3;
}

/// Whether the op wants this operand one element at a time, at its loop's own position, so that the
/// operand need not be in memory.
inline bool readsPointwise(mlir::OpOperand &operand) {
  Operation *op = operand.getOwner();
  return isElementwise(op) || isRowwise(op) || readsColumnwise(operand) ||
         (isa<MatMulOp, ConvOp>(op) && operand.getOperandNumber() > 1) ||
         (isa<GatherOp, ScatterOp, PadOp>(op) && operand.getOperandNumber() > 0);
}

/// Whether the updates along the last axis all go to different elements, since no index depends on
/// that axis.
inline bool scattersRows(ScatterOp scatter) {
  int64_t rank = rankOf(scatter.getUpdates());
  return rank > 0 && llvm::is_contained(scatter.getAxes(), rank - 1) &&
         llvm::all_of(scatter.getIndices(),
                      [](Value index) { return rankOf(index) == 0 || shapeOf(index).back() == 1; });
}

/// The axes that make up a row of a rowwise op. Empty for any other op, and for null.
inline Axes rowAxesOf(Operation *op) {
  if (auto scan = llvm::dyn_cast_if_present<ScanOp>(op))
    return {scan.getAxis()};
  if (op && isRowwise(op))
    return Axes(cast<mlir::DenseI64ArrayAttr>(*op->getInherentAttr("axes")).asArrayRef());
  return {};
}

/// The length of the axis that a matrix product or a convolution sums over, for each tap.
inline Dim depthOf(Operation *op) {
  return isa<ConvOp>(op) ? shapeOf(op->getOperand(1))[1] : shapeOf(op->getOperand(0)).back();
}

/// The window of a convolution or a pooling. Null for any other op.
inline WindowAttr windowOf(Operation *op) {
  return llvm::dyn_cast_if_present<WindowAttr>(op->getInherentAttr("window").value_or(nullptr));
}

/// The number of positions in a convolution's window. A matrix product has one.
inline int64_t tapsOf(Operation *op) {
  return isa<ConvOp>(op) ? elementCount(windowOf(op).getSize()) : 1;
}

/// Whether some tap of the window may fall outside the input.
inline bool hasPadding(WindowAttr window) {
  auto mayBePositive = [](const Dim &amount) { return !provablyAtMost(amount, 0); };
  return llvm::any_of(window.getBefore(), mayBePositive) ||
         llvm::any_of(window.getAfter(), mayBePositive);
}

/// Whether the taps along the last axis are always neighbours within the input.
inline bool mayPackPlanar(WindowAttr window) {
  return !hasPadding(window) && window.getDilations().back() == 1;
}

/// Whether the convolution reads so few channels, as from an RGB image, that testing a tap for
/// padding costs as much as its products. Its channels then need not be adjacent either.
inline bool hasFewChannels(ConvOp conv) { return provablyAtMost(depthOf(conv), 8); }

/// Whether the op's rows may be rounded to int8, and that dot product is exact for its codes. Short
/// sums of 16 codes reach 8 * 15 * 128 with 4 bits.
inline bool mayMultiplyCodes(BlockMatMulOp op, DotKind dot) {
  return op.getMayRound() && (dot == DotKind::SwappedQuads || dot == DotKind::S8Quads ||
                              (dot == DotKind::SwappedShortSums && op.getBits() <= 4));
}

/// Whether the window and the types allow Winograd's method at all.
inline bool suitsWinograd(ConvOp conv) {
  return dtypeOf(conv.getWeights()) == DType::F32 && conv.getGroups() == 1 &&
         llvm::any_of(llvm::zip(conv.getWindow().getSize(), conv.getWindow().getStrides()),
                      [](auto axis) { return std::get<0>(axis) > 1 && std::get<1>(axis) == 1; }) &&
         constantValues(shapeOf(conv.getWeights()));
}

} // namespace glassine
