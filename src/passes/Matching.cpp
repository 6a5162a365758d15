#include "passes/Matching.h"

#include "interp/ConstantReader.h"

namespace glassine {

MapOp matchMap(Value value, ScalarFn fn) {
  auto map = value.getDefiningOp<MapOp>();
  return map && map.getFn() == fn ? map : nullptr;
}

std::optional<Tensor> distinctElements(Value value) {
  std::optional<Constant> constant = Constant::of(value);
  if (!constant || constant->withoutBroadcast().size() > maxInspectedElements)
    return std::nullopt;
  return evaluate(constant->withoutBroadcast());
}

std::optional<double> uniformValue(Value value) {
  std::optional<Tensor> elements = distinctElements(value);
  if (!elements || elements->size() == 0)
    return std::nullopt;
  double first = elements->floatAt(0);
  if (!isFloat(elements->dtype()) && std::abs(first) >= 0x1p53)
    return std::nullopt;
  for (int64_t index = 0; index < elements->size(); ++index)
    if (elements->floatAt(index) != first)
      return std::nullopt;
  return first;
}

std::optional<Constant> unfoldedConstant(Value value) {
  constexpr size_t maxSteps = 8;
  SmallVector<Value> steps;
  while (steps.size() < maxSteps && constantValues(shapeOf(value)) &&
         (llvm::isa_and_present<ReshapeOp, BroadcastOp, TransposeOp>(value.getDefiningOp()) ||
          matchMap(value, ScalarFn::Cast)))
    value = steps.emplace_back(value).getDefiningOp()->getOperand(0);
  std::optional<Constant> constant = Constant::of(value);
  if (!constant)
    return std::nullopt;
  for (Value step : llvm::reverse(steps)) {
    Extents shape = *constantValues(shapeOf(step));
    if (auto transpose = step.getDefiningOp<TransposeOp>())
      constant = constant->transpose(transpose.getPermutation());
    else if (step.getDefiningOp<MapOp>())
      constant = Constant::map(ScalarFn::Cast, dtypeOf(step), *constant);
    else if (step.getDefiningOp<ReshapeOp>())
      constant = constant->reshape(shape);
    else
      constant = constant->broadcast(shape);
  }
  return constant->size() <= maxInspectedElements ? constant : std::nullopt;
}

DequantizeOp dequantizerOf(Value value, int64_t maxBytes) {
  auto op = value.getDefiningOp<DequantizeOp>();
  return op && isInteger(dtypeOf(op.getInput())) && byteWidth(dtypeOf(op.getInput())) <= maxBytes &&
                 shapeOf(op.getInput()) == shapeOf(op)
             ? op
             : nullptr;
}

bool allElements(Value value, function_ref<bool(double)> test) {
  std::optional<Constant> constant = unfoldedConstant(value);
  if (!constant)
    return false;
  Tensor elements = evaluate(*constant);
  return llvm::all_of(llvm::seq(elements.size()),
                      [&](int64_t index) { return test(elements.floatAt(index)); });
}

std::optional<std::pair<Value, Value>> splitConstant(MapOp op) {
  Value lhs = op.getInputs()[0], rhs = op.getInputs()[1];
  if (Constant::of(rhs))
    return std::pair(lhs, rhs);
  if (Constant::of(lhs))
    return std::pair(rhs, lhs);
  return std::nullopt;
}

} // namespace glassine
