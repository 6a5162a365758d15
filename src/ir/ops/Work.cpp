#include "ir/ops/Work.h"

#include "ir/ops/OpRoles.h"

#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

static Dim elementsOf(Value value) { return product(shapeOf(value)); }

static Dim operationsOf(Operation *op) {
  // Softmax makes three sweeps: for the largest, for the exponentials and their sum, and to scale.
  // A norm's three are for the mean, for the variance, and to centre and scale.
  constexpr int64_t perSoftmaxElement = 5, perNormElement = 6;
  return llvm::TypeSwitch<Operation *, Dim>(op)
      .Case<MatMulOp, BlockMatMulOp>([](auto op) { return 2 * elementsOf(op) * depthOf(op); })
      .Case([](AttentionOp op) {
        Dim perScore = 2 * (depthOf(op) + shapeOf(op).back()) + perSoftmaxElement;
        for (mlir::Region *region : {&op.getScore(), &op.getWeigh()})
          perScore += std::ssize(region->front().getOperations()) - 1;
        return perScore * elementsOf(op.getScore().getArgument(0));
      })
      .Case([](ConvOp op) {
        return 2 * elementsOf(op) * product(shapeOf(op.getWeights()).drop_front());
      })
      .Case([](PoolOp op) { return elementsOf(op) * elementCount(op.getWindow().getSize()); })
      .Case([](ReduceOp op) { return elementsOf(op.getInput()); })
      .Case([](SoftmaxOp op) { return perSoftmaxElement * elementsOf(op); })
      .Case([](NormOp op) { return perNormElement * elementsOf(op); })
      .Case<MapOp, QuantizeOp, DequantizeOp, ScanOp>(
          [](Value result) { return elementsOf(result); })
      .Default([](Operation *) { return Dim(0); });
}

static Dim elementsRead(LoadOp load) {
  auto layout = dyn_cast<LayoutAttr>(load.getLayout());
  if (!layout)
    return elementsOf(load);
  Dim count = 1;
  for (auto [extent, stride] : llvm::zip(shapeOf(load), layout.getStrides()))
    count *= stride == 0 ? 1 : extent;
  // A table is read only where it is indexed, and a scatter's data counts as it is written.
  if (llvm::any_of(load->getUses(), [](mlir::OpOperand &use) {
        return isa<ScatterOp>(use.getOwner()) && use.getOperandNumber() == 0;
      }))
    return 0;
  auto gather = load->hasOneUse() ? dyn_cast<GatherOp>(*load->user_begin()) : nullptr;
  return gather && gather.getData() == load ? min(count, elementsOf(gather)) : count;
}

Work workOf(KernelOp kernel) {
  Work work;
  for (Operation &op : *kernel.getBody()) {
    work.operations += operationsOf(&op);
    auto blockwise = dyn_cast<BlockwiseSchedule>(kernel.getSchedule());
    if ((isIntegerProduct(&op) && isContraction(&op)) ||
        (isa<BlockMatMulOp>(op) && blockwise && blockwise.getDot() != DotKind::Fma))
      work.integerOperations += operationsOf(&op);
    if (auto load = dyn_cast<LoadOp>(op))
      work.bytes += elementsRead(load) * byteWidth(dtypeOf(load));
    if (auto store = dyn_cast<StoreOp>(op); store && !store.getExtreme()) {
      auto scatter = store.getValue().getDefiningOp<ScatterOp>();
      Value written = scatter ? scatter.getUpdates() : store.getValue();
      work.bytes += elementsOf(written) * byteWidth(dtypeOf(written));
    }
  }
  return work;
}

NodeAttr mainNodeOf(Operation *op) {
  // An attention is known by its last product. The terminator of `weigh` has that product's origin.
  auto attention = dyn_cast<AttentionOp>(op);
  return blamedNode(attention ? attention.getWeigh().front().back().getLoc() : op->getLoc());
}

StringRef onnxOpOf(Operation *op) {
  if (isa<AttentionOp>(op))
    return "Attention";
  StringRef own = blamedNode(op->getLoc()).getOp();
  if (auto norm = dyn_cast<NormOp>(op); norm && !own.ends_with("Normalization"))
    return norm.getCentered() ? "LayerNormalization" : "RMSNormalization";
  auto map = dyn_cast<MapOp>(op);
  return map && (map.getFn() == ScalarFn::Gelu || map.getFn() == ScalarFn::GeluTanh) ? "Gelu" : own;
}

StringRef onnxOpOf(KernelOp kernel) {
  for (auto isMain : {isAnchor, isPointwise})
    for (Operation &op : *kernel.getBody())
      if (isMain(&op))
        return onnxOpOf(&op);
  return blamedNode(kernel.getLoc()).getOp();
}

} // namespace glassine
