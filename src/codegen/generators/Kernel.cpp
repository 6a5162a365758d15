#include "codegen/generators/Kernel.h"

#include "ir/LoopOps.h"
#include "plan/OpRoles.h"
#include "runtime/Kernel.h"
#include "support/Error.h"

namespace glassine {

/// Less work than this is not worth the cache misses of moving it to another core.
constexpr int64_t minTaskCycles = 4096;

LayoutAttr layoutOf(Operation *access) {
  if (auto store = dyn_cast<StoreOp>(access))
    return store.getLayout();
  auto layout = dyn_cast<LayoutAttr>(cast<LoadOp>(access).getLayout());
  if (!layout)
    throw InternalError("only the weights of a contraction can be loaded from panels");
  return layout;
}

Value tensorOf(Operation *access) {
  auto store = dyn_cast<StoreOp>(access);
  return store ? Value(store.getValue()) : access->getResult(0);
}

Shape stridesOf(Operation *access, size_t rank) {
  return broadcastStrides(shapeOf(tensorOf(access)), layoutOf(access).getStrides(), rank);
}

LoadOp loadOf(Value operand) {
  auto load = operand.getDefiningOp<LoadOp>();
  if (!load)
    throw InternalError("a kernel computes an operand that it must load");
  return load;
}

Kernel::Kernel(KernelOp op, mlir::Block *entry, const Target &target)
    : emit(entry), op(op), target(target), stores(op.getOps<StoreOp>()), entry(entry) {
  auto parameter = [&](mlir::Type type, StringRef name) {
    return entry->addArgument(type, mlir::NameLoc::get(emit.builder.getStringAttr(name)));
  };
  for (Value buffer : op.getBody()->getArguments())
    entry->addArgument(buffer.getType(), buffer.getLoc());
  firstTask = parameter(emit.builder.getIndexType(), "first_task");
  endTask = parameter(emit.builder.getIndexType(), "end_task");
  scratchMemory = parameter(BufferType::get(op.getContext(), DType::U8), "scratch");
  errorSlot = parameter(BufferType::get(op.getContext(), DType::I64), "error");

  for (Operation &inner : *op.getBody()) {
    if (isAnchor(&inner) && std::exchange(anchor, &inner) && !isAttention(op))
      fail<InternalError>("kernel {0} has two ops that each need their own loops", op.getSymName());
  }
  if (stores.empty())
    fail<InternalError>("kernel {0} stores nothing", op.getSymName());
  for (StoreOp store : stores) {
    DType dtype = dtypeOf(store.getValue());
    if (!op.getVectorized() && !isAttention(op) && store.getValue().getDefiningOp() == anchor &&
        widened(dtype) == dtype)
      partialResults = store;
  }
}

void Kernel::parallel(const Dim &units, const Dim &cycles, function_ref<void(Index)> body) {
  Dim unitsPerTask = max(floorDiv(minTaskCycles, max(cycles, 1)), 1);
  taskCount = ceilDiv(units, unitsPerTask);
  Index perTask = emit.dim(unitsPerTask), end = Index(emit, endTask) * perTask;
  firstOfCall = Index(emit, firstTask) * perTask;
  emit.loop(firstOfCall, unitsPerTask == 1 ? end : min(end, emit.dim(units)), 1, body);
}

Value Kernel::scratch(DType dtype, const Dim &count) {
  Value start =
      emit.advance(scratchMemory, emit.dim(floorDiv(scratchSize, byteWidth(dtype))), dtype);
  scratchSize +=
      ceilDiv(count * byteWidth(dtype), runtime::bufferAlignment) * runtime::bufferAlignment;
  return start;
}

void Kernel::reportFaults(Operation *failing, int64_t check, const Point &point,
                          const Number &failed, const Number &value) {
  for (Operation &earlier : llvm::make_range(op.getBody()->begin(), failing->getIterator()))
    check += std::ssize(checksOf(&earlier));
  Shape rowMajor = denseStrides(checksOf(failing).front().getShape());
  Number counted = failed.where(point.lanes().mask, failed.like(0));
  emit.when(counted.acrossLanes(std::bit_or<>()).value(), [&] {
    emit.loop(0, counted.width(), 1, [&](Index lane) {
      emit.when(counted.lane(lane).value(), [&] {
        Index element = point.offset(rowMajor) + lane * emit.dim(point.laneStride(rowMajor));
        emit.make<FaultOp>(errorSlot, check, emit.value(element),
                           value.lane(lane).to(DType::I64).value());
      });
    });
  });
}

Address Kernel::address(Operation *access, Index offset, ArrayRef<Index> indices) {
  auto buffer = cast<mlir::BlockArgument>(access->getOperands().back());
  return {.buffer = entry->getArgument(buffer.getArgNumber()),
          .offset = offset,
          .tensor = emit.builder.getStringAttr(nameOf(tensorOf(access))),
          .indices = SmallVector<Index>(indices)};
}

Address Kernel::address(Operation *access, const Point &point) {
  ArrayRef<Dim> shape = shapeOf(tensorOf(access));
  Shape strides = stridesOf(access, point.shape().size());
  Address result = address(access, emit.dim(layoutOf(access).getOffset()) + point.offset(strides),
                           point.indices().take_back(shape.size()));
  result.laneIndices = Values(point.laneIndices().take_back(shape.size()));
  for (auto [index, perLane, extent] : llvm::zip(result.indices, result.laneIndices, shape))
    if (extent == 1)
      std::tie(index, perLane) = std::pair(0, nullptr);
  result.stride = emit.dim(point.laneStride(strides));
  if (std::optional<int64_t> axis = point.laneAxis(); axis && !result.stride.is(0))
    result.axis = *axis - std::ssize(point.shape()) + std::ssize(shape);
  return result;
}

bool Kernel::keepsInMemory(const Number &partial) {
  return partialResults && partial.dtype() == dtypeOf(partialResults.getValue());
}

Number Kernel::suspend(const Point &point, const Number &partial) {
  if (keepsInMemory(partial))
    partial.write(address(partialResults, point), {});
  return partial;
}

Number Kernel::resume(const Point &point, const Number &partial) {
  if (!keepsInMemory(partial))
    return partial;
  return Number::read(emit, address(partialResults, point), partial.dtype(), {});
}

bool Kernel::isStoredAlready(StoreOp store, const Number &value) const {
  return store == partialResults && value.value().getDefiningOp<ReadOp>();
}

} // namespace glassine
