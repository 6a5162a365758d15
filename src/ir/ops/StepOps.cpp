#include "ir/ops/StepOps.h"

#include "ir/Constant.h"
#include "ir/ops/OpRoles.h"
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

mlir::LogicalResult AllocOp::verify() {
  if (!getPast())
    return mlir::success();
  auto graph = dyn_cast<GraphOp>((*this)->getParentOp());
  auto input = dyn_cast<mlir::BlockArgument>(getPast());
  if (!graph || !input || llvm::none_of((*this)->getUsers(), llvm::IsaPred<ReturnOp>) ||
      static_cast<uint64_t>(getAxis().value_or(-1)) >=
          portsOf(graph.getInputs())[input.getArgNumber()].getType().getShape().size())
    return emitOpError("must be an output, and extend an input along one of its axes");
  return mlir::success();
}

AllocOp cacheAmong(mlir::ValueRange buffers) {
  for (Value buffer : buffers)
    if (auto alloc = buffer.getDefiningOp<AllocOp>(); alloc && alloc.getPast())
      return alloc;
  return nullptr;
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
  if (getCopiesPast() && !cacheAmong(getBuffers()))
    return emitOpError("copies a past, but has no cache among its buffers");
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
      (getRoutine() == customRoutine && getTexts().size() < 2) ||
      !hold(getBuffers().getTypes(), getSignature().getInputs()) ||
      !hold(getResultTypes(), getSignature().getResults()))
    return emitOpError("must name a routine, and have the buffers of its signature");
  return mlir::success(arePlaced(*this, getReads(), getBuffers().size()) &&
                       arePlaced(*this, getWrites(), getNumResults()));
}

mlir::LogicalResult HookPointOp::verify() {
  return mlir::success(arePlaced(*this, getWrites(), getBuffers().size()));
}

//===--- Kernels ----------------------------------------------------------------------------===//

LayoutAttr layoutOf(Operation *access) {
  auto store = dyn_cast<StoreOp>(access);
  return store ? store.getLayout() : dyn_cast<LayoutAttr>(cast<LoadOp>(access).getLayout());
}

Value tensorOf(Operation *access) {
  auto store = dyn_cast<StoreOp>(access);
  return store ? Value(store.getValue()) : access->getResult(0);
}

Shape stridesOf(Operation *access, size_t rank) {
  return broadcastStrides(shapeOf(tensorOf(access)), layoutOf(access).getStrides(), rank);
}

KernelForm formOf(KernelOp kernel) {
  KernelForm form;
  for (Operation &op : *kernel.getBody()) {
    if (isAnchor(&op))
      form.anchor = &op;
    if (auto store = dyn_cast<StoreOp>(op))
      form.shape = shapeOf(store.getValue());
    if (auto load = dyn_cast<LoadOp>(op); load && !layoutOf(load)) {
      form.panels = cast<PanelsAttr>(load.getLayout());
      form.panelWidth = form.panels.getWidth();
      form.transformed = load.getTransformedAttr();
    }
  }
  if (auto scatter = llvm::dyn_cast_if_present<ScatterOp>(form.anchor))
    form.shape = shapeOf(scatter.getUpdates());
  else if (form.anchor)
    form.shape =
        shapeOf(isRowwise(form.anchor) ? form.anchor->getOperand(0) : form.anchor->getResult(0));
  if (form.has<MatMulOp, ConvOp>()) {
    auto rows = form.anchor->getOperand(0).getDefiningOp<LoadOp>();
    LayoutAttr layout = rows ? layoutOf(rows) : nullptr;
    form.hasContiguousRows =
        layout && layout.getStrides()[form.has<ConvOp>() ? 1 : rankOf(rows) - 1] == 1;
    auto columns = form.anchor->getOperand(1).getDefiningOp<LoadOp>();
    layout = columns ? layoutOf(columns) : nullptr;
    form.hasContiguousColumns =
        layout && layout.getStrides()[form.has<ConvOp>() ? 0 : rankOf(columns) - 1] == 1;
  }
  return form;
}

/// Why no generator can emit an op of a kernel's body, or an empty string.
static StringRef faultOf(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return Constant::of(constant)->withoutBroadcast().size() == 1
               ? ""
               : "must have one value throughout, or else be loaded";
  if (isa<LoadOp>(op))
    return layoutOf(op) || llvm::all_of(op->getUses(), isWeights)
               ? ""
               : "reads panels, which only the weights of a contraction can be";
  if (isa<StoreOp>(op) || isView(op))
    return "";
  if (!isAnchor(op) && !isPointwise(op))
    return "cannot be part of a kernel";
  for (mlir::OpOperand &operand : op->getOpOperands())
    if (!readsPointwise(operand) && !isWeights(operand) && !operand.get().getDefiningOp<LoadOp>())
      return "has a computed operand where it needs a loaded one";
  return "";
}

mlir::LogicalResult KernelOp::verifyRegions() {
  for (Operation &op : *getBody())
    if (StringRef fault = faultOf(&op); !fault.empty())
      return op.emitOpError(fault);
  if (llvm::count_if(llvm::make_pointer_range(*getBody()), isAnchor) > 1)
    return emitOpError("has two ops that each need their own loops");
  if (getOps<StoreOp>().empty())
    return emitOpError("stores nothing");
  if (KernelForm form = formOf(*this);
      !form.isSize(getSchedule().getGrain()) || !getSchedule().fits(form))
    return emitOpError("has a schedule that does not fit its body");
  return mlir::success();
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
  if (std::optional<Reduction> kind = getExtreme();
      kind &&
      (dtypeOf(getValue()) != DType::F32 || (kind != Reduction::Min && kind != Reduction::Max)))
    return emitOpError("can only find the min or the max of float32");
  return verifyAccess(*this, getValue(), getBuffer(), getLayout());
}

} // namespace glassine
