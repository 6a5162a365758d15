#include "ir/StepOps.h"

#include "runtime/Routine.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "ir/StepOps.cpp.inc"

namespace glassine {

void GlDialect::registerStepOps() {
  addOperations<
#define GET_OP_LIST
#include "ir/StepOps.cpp.inc"
      >();
}

static bool arePlaced(Operation *step, mlir::ArrayAttr tensors, size_t buffers) {
  for (auto tensor : tensors.getAsRange<PlacedAttr>()) {
    if (tensor.getOperand() >= buffers ||
        std::ssize(tensor.getLayout().getStrides()) != tensor.getType().getRank()) {
      step->emitOpError("does not give a buffer and a stride for each axis of ")
          << tensor.getName();
      return false;
    }
  }
  return true;
}

mlir::LogicalResult LaunchOp::verifySymbolUses(mlir::SymbolTableCollection &symbols) {
  // A gl.kernel until the loops stage, and then a function that takes the buffers first.
  Operation *kernel =
      symbols.lookupNearestSymbolFrom((*this)->getParentOfType<GraphOp>(), getKernelAttr());
  if (!kernel || kernel->getNumRegions() != 1 || kernel->getRegion(0).empty())
    return emitOpError("refers to no kernel");
  mlir::TypeRange parameters = kernel->getRegion(0).front().getArgumentTypes();
  if (parameters.take_front(getBuffers().size()) != mlir::TypeRange(getBuffers()))
    return emitOpError("does not pass the kernel's buffers");
  return mlir::success(arePlaced(*this, getReads(), getBuffers().size()) &&
                       arePlaced(*this, getWrites(), getBuffers().size()));
}

mlir::LogicalResult InvokeOp::verify() {
  auto hold = [](mlir::TypeRange buffers, mlir::TypeRange tensors) {
    return llvm::equal(buffers, tensors, [](mlir::Type buffer, mlir::Type tensor) {
      return isa<TensorType>(tensor) &&
             cast<BufferType>(buffer).getDtype() == cast<TensorType>(tensor).getDtype();
    });
  };
  if (!runtime::findRoutine(getRoutine()) ||
      !hold(getBuffers().getTypes(), getSignature().getInputs()) ||
      !hold(getResultTypes(), getSignature().getResults()))
    return emitOpError("must name a routine, and have the buffers of its signature");
  return mlir::success(arePlaced(*this, getReads(), getBuffers().size()) &&
                       arePlaced(*this, getWrites(), getNumResults()));
}

mlir::LogicalResult ShowOp::verify() {
  return mlir::success(arePlaced(*this, getWrites(), getBuffers().size()));
}

static mlir::LogicalResult verifyAccess(Operation *op, Value tensor, Value buffer,
                                        Attribute layout) {
  if (dtypeOf(tensor) != cast<BufferType>(buffer.getType()).getDtype())
    return op->emitOpError("must have its buffer's element type");
  if (auto strided = dyn_cast<LayoutAttr>(layout);
      strided && std::ssize(strided.getStrides()) != rankOf(tensor))
    return op->emitOpError("needs a stride for each axis");
  return mlir::success();
}

mlir::LogicalResult LoadOp::verify() {
  return verifyAccess(*this, getResult(), getBuffer(), getLayout());
}

mlir::LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getValue(), getBuffer(), getLayout());
}

} // namespace glassine
