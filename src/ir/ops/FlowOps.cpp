#include "ir/ops/FlowOps.h"

#include "runtime/Routine.h"
#include "support/Error.h"

#define GET_OP_CLASSES
#include "ir/FlowOps.cpp.inc"

namespace glassine {

using mlir::LogicalResult;

void GlDialect::registerFlowOps() {
  addOperations<
#define GET_OP_LIST
#include "ir/FlowOps.cpp.inc"
      >();
}

Shape symbolsDefinedBy(Operation *op) {
  if (auto symbol = dyn_cast_or_null<DimAttr>(op->getInherentAttr("symbol").value_or(nullptr)))
    return {symbol.getValue()};
  auto symbols = dyn_cast_or_null<DimsAttr>(op->getInherentAttr("symbols").value_or(nullptr));
  return symbols ? Shape(symbols.getValue()) : Shape();
}

void forEachValueUsed(Operation *op, function_ref<void(Value)> visit) {
  if (op->getNumRegions() == 0) {
    llvm::for_each(op->getOperands(), visit);
    return;
  }
  op->walk([&](Operation *user) {
    for (Value value : user->getOperands())
      if (Operation *owner = value.getParentBlock()->getParentOp();
          !owner || !op->isAncestor(owner))
        visit(value);
  });
}

void forEachOpIn(mlir::Block &block, function_ref<void(Operation *)> visit) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    llvm::MutableArrayRef<mlir::Region> regions;
    if (isFlow(&op))
      regions = op.getRegions();
    visit(&op);
    for (mlir::Region &region : regions)
      forEachOpIn(region.front(), visit);
  }
}

//===--- Names ------------------------------------------------------------------------------===//

Value namedValueOf(Value value) {
  return isFlow(value.getDefiningOp()) && !value.use_empty() ? value.user_begin()->getResult(0)
                                                             : value;
}

static StringRef labelOf(Operation *op) { return op->getAttrOfType<mlir::StringAttr>("label"); }

std::string stepNameAtStart(mlir::Block &block) {
  Operation *op = block.getParentOp();
  return format("{0}.{1}", labelOf(op),
                isa<LoopOp>(op)                             ? "body"
                : block.getParent()->getRegionNumber() == 0 ? "then"
                                                            : "else");
}

std::string stepNameAtEnd(Operation *op) {
  return labelOf(op).str() + (isa<CallOp>(op) ? "" : ".end");
}

std::string internalNameOf(Value value) {
  if (auto argument = dyn_cast<mlir::BlockArgument>(value))
    return format("#gl.{0}.{1}", stepNameAtStart(*argument.getOwner()), argument.getArgNumber());
  auto result = cast<mlir::OpResult>(value);
  return format("#gl.{0}.{1}", stepNameAtEnd(result.getOwner()), result.getResultNumber());
}

//===--- Verifiers --------------------------------------------------------------------------===//

/// Whether values of the types `given` are the op's results once its symbols are `dims`.
static bool becomeResults(Operation *op, mlir::TypeRange given, ArrayRef<Dim> dims) {
  Shape symbols = symbolsDefinedBy(op);
  auto fits = [&](const Dim &actual, const Dim &declared) {
    const Dim *symbol = llvm::find(symbols, declared);
    return actual == (symbol == symbols.end() ? declared : dims[symbol - symbols.begin()]);
  };
  return dims.size() == symbols.size() &&
         llvm::equal(given, op->getResultTypes(), [&](mlir::Type a, mlir::Type b) {
           auto actual = dyn_cast<TensorType>(a), declared = dyn_cast<TensorType>(b);
           if (!actual || !declared)
             return a == b;
           return actual.getDtype() == declared.getDtype() &&
                  llvm::equal(actual.getShape(), declared.getShape(), fits);
         });
}

static LogicalResult verifyYields(Operation *op) {
  for (mlir::Region &region : op->getRegions()) {
    auto yield = dyn_cast<YieldOp>(region.front().back());
    if (!yield || !becomeResults(op, yield.getValues().getTypes(), yield.getDims()))
      return op->emitOpError("has a region that does not yield its results and symbols");
  }
  return mlir::success();
}

LogicalResult IfOp::verifyRegions() {
  if (getThenRegion().getNumArguments() + getElseRegion().getNumArguments() != 0)
    return emitOpError("cannot have arguments");
  return verifyYields(*this);
}

LogicalResult LoopOp::verifyRegions() {
  if (getSymbols().empty() || !becomeResults(*this, getInputs().getTypes(), getInitial()) ||
      !llvm::equal(getBodyRegion().getArgumentTypes(), getResultTypes()))
    return emitOpError("needs a counter, and inputs and arguments that match its results");
  return verifyYields(*this);
}

LogicalResult CallOp::verify() {
  if (!runtime::findRoutine(getRoutine()) ||
      (getRoutine() == customRoutine && getTexts().size() < 2))
    return emitOpError("names no routine");
  return mlir::success();
}

LogicalResult ResultOp::verify() {
  if (!isFlow(getInput().getDefiningOp()))
    return emitOpError("must take the result of a branch, a loop or a call");
  return mlir::success();
}

} // namespace glassine
