#include "codegen/lower/Interleave.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace glassine {

static bool isMovable(Operation *op) {
  return op->getNumRegions() == 0 && !op->hasTrait<mlir::OpTrait::IsTerminator>() &&
         (mlir::isMemoryEffectFree(op) || mlir::hasSingleEffect<mlir::MemoryEffects::Read>(op));
}

/// Each op goes as late as it can, which keeps few values alive.
static void interleave(SmallVector<Operation *> &ops, Operation *end) {
  llvm::DenseMap<Operation *, int64_t> stepsToEnd;
  for (Operation *op : llvm::reverse(ops)) {
    int64_t longest = 0;
    for (Operation *user : op->getUsers())
      longest = std::max(longest, stepsToEnd.lookup(user));
    stepsToEnd[op] = longest + 1;
  }
  llvm::stable_sort(ops, [&](Operation *a, Operation *b) { return stepsToEnd[a] > stepsToEnd[b]; });
  for (Operation *op : ops)
    op->moveBefore(end);
}

void interleaveChains(mlir::Block &block) {
  SmallVector<Operation *> run;
  for (Operation &op : block) {
    if (isMovable(&op)) {
      run.push_back(&op);
      continue;
    }
    interleave(run, &op);
    run.clear();
  }
}

} // namespace glassine
