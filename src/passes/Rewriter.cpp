#include "passes/Rewriter.h"

#include "support/Progress.h"

namespace glassine {

void eraseIfUnused(llvm::SetVector<Operation *> pending) {
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    // A branch, a loop or a call stays, since later ops may use the symbols that it defines.
    if (!op->use_empty() || isFlow(op))
      continue;
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        pending.insert(producer);
    op->erase();
  }
}

Value Rewriter::replace(Rewrite rewrite, Operation *root, ArrayRef<Operation *> absorbed,
                        const llvm::Twine &what, function_ref<Value(GraphBuilder &)> build) const {
  if (!decisions.isEnabled(rewrite))
    return nullptr;
  MLIRContext *context = root->getContext();
  SmallVector<Location> origins{root->getLoc()};
  for (Operation *op : absorbed)
    origins.push_back(op->getLoc());
  Location origin = mergeNodes(context, origins);
  // Absorbed constants have had their own remarks, which a long chain would repeat at each link.
  SmallVector<Location> concerned;
  // Nor is a node folded or shared because a constant of its own is, such as a Relu's zero.
  if ((rewrite != Rewrite::FoldConstant && !isa<ConstantOp>(root)) ||
      !nameOf(root->getResult(0)).empty())
    concerned.push_back(root->getLoc());
  for (Operation *op : absorbed)
    if (!isa<ConstantOp>(op))
      concerned.push_back(op->getLoc());
  if (!decisions.allow(rewrite, mergeNodes(context, concerned), what))
    return nullptr;

  mlir::OpBuilder builder(root);
  GraphBuilder emit(builder, origin);
  Value result = build(emit);
  // The value may be an old one, with nodes and names of its own.
  Location merged = mergeNodes(context, {result.getLoc(), origin});
  result.setLoc(withNamesOf(withNamesOf(merged, result.getLoc()), root->getLoc()));
  root->getResult(0).replaceAllUsesWith(result);
  eraseIfUnused({llvm::from_range, ArrayRef(root)});
  return result;
}

Value cloneAs(Operation *op, mlir::ValueRange operands, ArrayRef<Dim> shape, DType dtype,
              Operation *before) {
  Operation *copy = mlir::OpBuilder(before).clone(*op);
  copy->setOperands(operands);
  copy->setLoc(mergeNodes(op->getContext(), op->getLoc()));
  copy->getResult(0).setType(TensorType::get(op->getContext(), shape, dtype));
  return copy->getResult(0);
}

void forEachOp(mlir::ModuleOp module, function_ref<void(Operation *)> visit) {
  forEachOpIn(*graphOf(module).getBody(), [&](Operation *op) {
    tick();
    visit(op);
  });
}

} // namespace glassine
