#include "ir/ops/OpRoles.h"
#include "ir/ops/StepOps.h"
#include "plan/Passes.h"

namespace glassine {

/// Whether the kernel reads each element of `parameter` only at the position where `store` then
/// writes.
static bool readsInStep(Value parameter, StoreOp store) {
  return llvm::all_of(parameter.getUsers(), [&](Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    return load && load.getType() == store.getValue().getType() &&
           load.getLayout() == store.getLayout() && llvm::all_of(load->getUses(), readsPointwise);
  });
}

void reuseBuffers(mlir::ModuleOp module, const Decisions &decisions) {
  GraphOp graph = graphOf(module);
  mlir::SymbolTable kernels(module);
  llvm::DenseMap<Value, Operation *> lastUser;
  // A use inside a loop counts as a use by the whole loop, so that no step overwrites what the next
  // iteration reads.
  forEachOpIn(*graph.getBody(), [&](Operation *op) {
    for (Value buffer : op->getOperands())
      lastUser[buffer] = buffer.getParentBlock()->findAncestorOpInBlock(*op);
  });

  // These buffers are found before any is reused, since reuse gives a buffer more users.
  llvm::DenseSet<Operation *> passedOn;
  for (AllocOp alloc : opsIn<AllocOp>(graph))
    if (isPassedOn(alloc))
      passedOn.insert(alloc);

  for (LaunchOp launch : opsIn<LaunchOp>(graph)) {
    auto kernel = kernels.lookup<KernelOp>(launch.getKernel());
    auto stores = kernel.getOps<StoreOp>();
    // Of two stores, one may come before the other's loads.
    if (!kernel.getSchedule().mayRunInPlace() || !llvm::hasSingleElement(stores))
      continue;
    StoreOp store = *stores.begin();
    auto allocOf = [&](Value parameter) {
      return launch.getBuffers()[cast<mlir::BlockArgument>(parameter).getArgNumber()]
          .getDefiningOp<AllocOp>();
    };
    AllocOp result = allocOf(store.getBuffer());
    // Part of a concatenation is not the only thing in its buffer.
    if (isa<ReturnOp>(lastUser[result]) || passedOn.contains(result) ||
        result->getNextNode() != launch || result.getCount() != product(shapeOf(store.getValue())))
      continue;
    for (Value parameter : kernel.getBody()->getArguments()) {
      AllocOp operand = allocOf(parameter);
      if (!operand || passedOn.contains(operand) || lastUser[operand] != launch ||
          operand.getCount() != result.getCount() || !readsInStep(parameter, store) ||
          !decisions.allow(Rewrite::InPlace, launch.getLoc(),
                           "writes over '" + operand.getName() + "'"))
        continue;
      lastUser[operand] = lastUser.lookup(result);
      result.replaceAllUsesWith(operand.getResult());
      result.erase();
      break;
    }
  }
}

} // namespace glassine
