#include "plan/Planner.h"

namespace glassine {

static SmallVector<mlir::Type> bufferTypesFor(mlir::ValueRange values) {
  SmallVector<mlir::Type> types;
  for (Value value : values)
    types.push_back(BufferType::get(value.getContext(), dtypeOf(value)));
  return types;
}

static PlacedAttr placeDensely(StringRef name, Value value, size_t operand) {
  MLIRContext *context = value.getContext();
  return PlacedAttr::get(context, name, typeOf(value), operand,
                         LayoutAttr::get(context, 0, denseStrides(shapeOf(value))));
}

SmallVector<Value> Planner::denseBuffers(mlir::ValueRange values, Location cause) {
  SmallVector<Value> buffers;
  for (Value value : values) {
    View view = memory.find(value);
    if (view.offset != 0 ||
        !sameStrides(shapeOf(value), view.strides, denseStrides(shapeOf(value))))
      view = copied(value, rowMajor(rankOf(value)), cause);
    buffers.push_back(view.buffer);
  }
  return buffers;
}

mlir::ArrayAttr Planner::receive(mlir::ValueRange values, mlir::ValueRange buffers) {
  SmallVector<Attribute> tensors;
  for (auto [position, value, buffer] : llvm::enumerate(values, buffers)) {
    Value named = namedValueOf(value);
    memory.bind(named, {buffer, 0, denseStrides(shapeOf(value))});
    for (StringRef name : namesOf(named.getLoc()))
      tensors.push_back(placeDensely(name, value, position));
    tensors.push_back(placeDensely(internalNameOf(value), value, position));
  }
  return steps.getArrayAttr(tensors);
}

void Planner::planRegions(Operation *op, Operation *step) {
  for (auto [region, planned] : llvm::zip(op->getRegions(), step->getRegions())) {
    mlir::Block &body = region.front();
    mlir::Block *block =
        steps.createBlock(&planned, {}, bufferTypesFor(body.getArguments()),
                          llvm::map_to_vector(body.getArguments(), std::mem_fn(&Value::getLoc)));
    HookPointOp::create(steps, op->getLoc(), stepNameAtStart(body), block->getArguments(),
                        receive(body.getArguments(), block->getArguments()));
    ++stepCount;
    planBlock(body);
    auto yield = cast<YieldOp>(body.back());
    SmallVector<Value> buffers = denseBuffers(yield.getValues(), op->getLoc());
    YieldOp::create(steps, yield.getLoc(), yield.getDims(), buffers);
  }
  steps.setInsertionPointAfter(step);
  HookPointOp::create(steps, op->getLoc(), stepNameAtEnd(op), step->getResults(),
                      receive(op->getResults(), step->getResults()));
  ++stepCount;
  steps.setInsertionPointToEnd(step->getBlock());
}

void Planner::planFlow(Operation *op) {
  SmallVector<Value> operands = denseBuffers(op->getOperands(), op->getLoc());
  SmallVector<mlir::Type> types = bufferTypesFor(op->getResults());
  auto call = dyn_cast<CallOp>(op);
  if (!call) {
    mlir::OperationState state(op->getLoc(), op->getName(), operands, types,
                               op->getAttrDictionary().getValue());
    while (state.regions.size() < op->getNumRegions())
      state.addRegion();
    return planRegions(op, steps.create(state));
  }

  SmallVector<Attribute> reads;
  for (auto [position, operand] : llvm::enumerate(op->getOperands()))
    if (StringRef name = nameOf(operand); !name.empty())
      reads.push_back(placeDensely(name, operand, position));
  auto step = InvokeOp::create(
      steps, op->getLoc(), types, stepNameAtEnd(op), call.getRoutine(), operands,
      call.getIntegers(), call.getTexts(), call.getSymbols(),
      mlir::FunctionType::get(op->getContext(), op->getOperandTypes(), op->getResultTypes()),
      steps.getArrayAttr(reads), steps.getArrayAttr({}));
  ++stepCount;
  step.setWritesAttr(receive(op->getResults(), step.getResults()));
  decisions.note("routine", op->getLoc(),
                 callsCustomOp(op) ? "runs in the custom op's function"
                                   : "runs in the runtime's routine " + call.getRoutine().str());
}

} // namespace glassine
