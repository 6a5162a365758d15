#include "ir/ops/GraphOps.h"
#include "passes/Passes.h"

namespace glassine {

/// A symbol's uses are in types and attributes, where no use list sees them.
using Symbols = std::set<Dim, Dim::Less>;

static bool isDead(Operation *op, const Symbols &used) {
  if (!isFlow(op) && !isa<ReadDimOp>(op))
    return mlir::isOpTriviallyDead(op);
  // A custom op may do more than make its outputs.
  return op->use_empty() && !callsCustomOp(op) &&
         llvm::none_of(symbolsDefinedBy(op),
                       [&](const Dim &symbol) { return used.contains(symbol); });
}

static void sweep(mlir::Block &block, const Decisions &decisions, Symbols &used) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    // What shape arithmetic and unused initializers leave behind is not worth a remark each.
    if (isDead(&op, used) &&
        (isa<ConstantOp, DimsOp, ResultOp>(op)
             ? decisions.isEnabled(Rewrite::DeadCode)
             : decisions.allow(Rewrite::DeadCode, op.getLoc(), "nothing needs its result"))) {
      op.erase();
      continue;
    }
    for (mlir::Region &region : op.getRegions())
      sweep(region.front(), decisions, used);
    forEachDim(&op, [&](const Dim &dim) {
      dim.forEachSymbol([&](const Dim &symbol) { used.insert(symbol); });
    });
  }
}

void eliminateDeadCode(mlir::ModuleOp module, const Decisions &decisions) {
  Symbols used;
  sweep(*graphOf(module).getBody(), decisions, used);
}

} // namespace glassine
