#include "interp/Cost.h"

#include "ir/ops/GraphOps.h"

namespace glassine {

/// Each tap of a window makes tensors of its own, which costs as much as this many steps.
constexpr double stepsPerTap = 2000;
/// The steps for each element that a tap sees, which is copied before it is used.
constexpr double stepsPerCopy = 8;

/// An extent of 0 counts as 1, since loops over the other axes still run.
static double volumeOf(ArrayRef<int64_t> shape) {
  double volume = 1;
  for (int64_t extent : shape)
    volume *= std::max(static_cast<double>(extent), 1.0);
  return volume;
}

/// The input with all the padding that the windows of such a result reach.
static double paddedVolume(ArrayRef<int64_t> input, WindowAttr window, ArrayRef<int64_t> result) {
  double volume = volumeOf(input.take_front(2));
  for (auto [count, stride, size, dilation] : llvm::zip(result.drop_front(2), window.getStrides(),
                                                        window.getSize(), window.getDilations()))
    volume *=
        (volumeOf(count) - 1) * volumeOf(stride) + (volumeOf(size) - 1) * volumeOf(dilation) + 1;
  return volume;
}

Cost costOf(Operation *op, const Bindings &bindings) {
  Extents result = bindings(shapeOf(op->getResult(0)));
  Cost cost{volumeOf(result), volumeOf(result)};
  for (Value operand : op->getOperands())
    cost.elements += volumeOf(bindings(shapeOf(operand)));
  auto addWindow = [&](WindowAttr window, double channels) {
    Extents input = bindings(shapeOf(op->getOperand(0)));
    double seen =
        volumeOf(ArrayRef(input).take_front(2)) * volumeOf(ArrayRef(result).drop_front(2));
    cost.elements += paddedVolume(input, window, result) +
                     volumeOf(result.front()) * volumeOf(result[1]) * channels;
    cost.steps =
        (cost.steps * channels + seen * stepsPerCopy + stepsPerTap) * volumeOf(window.getSize());
  };
  if (auto matMul = dyn_cast<MatMulOp>(op)) {
    double depth = volumeOf(bindings(shapeOf(matMul.getLhs())).back());
    cost.steps *= depth;
    // Both operands are broadcast to the batch.
    if (rankOf(matMul.getRhs()) > 2)
      cost.elements += volumeOf(ArrayRef(result).drop_back(2)) * depth *
                       (volumeOf(result.back()) + volumeOf(result[result.size() - 2]));
  } else if (auto product = dyn_cast<BlockMatMulOp>(op)) {
    double depth = volumeOf(bindings(shapeOf(product.getLhs())).back());
    cost.steps *= depth;
    cost.elements += depth * volumeOf(result.back());
  } else if (auto conv = dyn_cast<ConvOp>(op)) {
    addWindow(conv.getWindow(), volumeOf(bindings(shapeOf(conv.getWeights()))[1]));
  } else if (auto pool = dyn_cast<PoolOp>(op)) {
    addWindow(pool.getWindow(), 1);
  }
  return cost;
}

} // namespace glassine
