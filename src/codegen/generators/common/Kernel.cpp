#include "codegen/generators/common/Kernel.h"

#include "ir/ops/LoopOps.h"
#include "runtime/Kernel.h"

namespace glassine {

Kernel::Kernel(KernelOp op, mlir::Block *entry)
    : KernelForm(formOf(op)), emit(entry), op(op), stores(op.getOps<StoreOp>()), entry(entry) {
  auto parameter = [&](mlir::Type type, StringRef name) {
    return entry->addArgument(type, mlir::NameLoc::get(emit.builder.getStringAttr(name)));
  };
  for (Value buffer : op.getBody()->getArguments())
    entry->addArgument(buffer.getType(), buffer.getLoc());
  firstTask = Index(emit, parameter(emit.builder.getIndexType(), "first_task"));
  endTask = Index(emit, parameter(emit.builder.getIndexType(), "end_task"));
  scratchMemory = parameter(BufferType::get(op.getContext(), DType::U8), "scratch");
  errorSlot = parameter(BufferType::get(op.getContext(), DType::I64), "error");
  for (StoreOp store : stores)
    if (store.getExtreme() && !extremes.contains(store.getValue()))
      extremes.try_emplace(store.getValue(), emit, scratch(DType::I32, Extremes::scratchSize));
}

Number Kernel::onlyElement(LoadOp load) {
  Number &element = onlyElements[load];
  if (!element)
    emit.atEntry([&] { element = access(load).read(Point(emit, shapeOf(load))); });
  return element;
}

void Kernel::storeExtremes() {
  for (StoreOp store : stores) {
    if (std::optional<Reduction> kind = store.getExtreme()) {
      emit.origin = store.getLoc();
      TensorAccess memory = access(store);
      Address place = memory.atOffset(memory.start());
      // The name would be that of the whole tensor.
      place.tensor = nullptr;
      emit.writeExtreme(*kind, extremesOf(store.getValue()).result(*kind).value(), place);
    }
  }
}

TensorAccess Kernel::access(Operation *loadOrStore) {
  auto buffer = cast<mlir::BlockArgument>(loadOrStore->getOperands().back());
  return {emit, entry->getArgument(buffer.getArgNumber()), tensorOf(loadOrStore),
          layoutOf(loadOrStore)};
}

Value Kernel::carve(Value memory, Dim &used, DType dtype, const Dim &count) {
  Value start = emit.advance(memory, emit.dim(floorDiv(used, byteWidth(dtype))), dtype);
  used += ceilDiv(count * byteWidth(dtype), runtime::bufferAlignment) * runtime::bufferAlignment;
  return start;
}

Value Kernel::scratch(DType dtype, const Dim &count) {
  return carve(scratchMemory, scratchSize, dtype, count);
}

Value Kernel::sharedScratch(DType dtype, const Dim &count) {
  if (!sharedMemory)
    sharedMemory = entry->insertArgument(op.getBody()->getNumArguments(), scratchMemory.getType(),
                                         mlir::NameLoc::get(emit.builder.getStringAttr("shared")));
  return carve(sharedMemory, sharedSize, dtype, count);
}

void Kernel::reportFaults(Operation *failing, int64_t check, const Point &point,
                          const Number &failed, const Number &value) {
  for (Operation &earlier : llvm::make_range(op.getBody()->begin(), failing->getIterator()))
    check += std::ssize(checksOf(&earlier));
  Shape rowMajor = denseStrides(checksOf(failing).front().getShape());
  Number counted = failed.where(point.lanes().mask, failed.like(0));
  emit.when(emit.isAny(counted.value()), [&] {
    emit.loop(0, counted.width(), 1, [&](Index lane) {
      emit.when(counted.lane(lane).value(), [&] {
        Index element = point.offset(rowMajor) + lane * emit.dim(point.laneStride(rowMajor));
        emit.make<FaultOp>(errorSlot, check, emit.value(element),
                           value.lane(lane).to(DType::I64).value());
      });
    });
  });
}

} // namespace glassine
