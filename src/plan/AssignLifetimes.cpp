#include "ir/ops/StepOps.h"
#include "plan/Passes.h"

namespace glassine {

namespace {

class Lifetimes {
public:
  /// A use within a region lasts as long as the op around it, since a loop comes round again.
  void visit(mlir::Block &block) {
    for (Operation &op : block) {
      // A step between two numbered ones counts with the earlier: nothing is written until the
      // later.
      number += isNumbered(&op) ? 1 : 0;
      for (mlir::Region &region : op.getRegions())
        visit(region.front());
      forEachValueUsed(&op, [&](Value buffer) {
        if (auto alloc = buffer.getDefiningOp<AllocOp>())
          alloc.setLive(ArrayRef{alloc.getLive() ? alloc.getLive()->front() : number, number});
      });
    }
  }

private:
  int64_t number = -1;
};

} // namespace

void assignLifetimes(mlir::ModuleOp module) {
  for (AllocOp alloc : opsIn<AllocOp>(graphOf(module)))
    alloc.removeLiveAttr();
  Lifetimes().visit(*graphOf(module).getBody());
}

} // namespace glassine
