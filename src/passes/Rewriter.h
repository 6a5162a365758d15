#pragma once

#include "ir/ops/GraphBuilder.h"
#include "passes/Decisions.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// The one way in which passes change the graph, so that origins stay true.
class Rewriter {
public:
  explicit Rewriter(const Decisions &decisions) : decisions(decisions) {}

  /// Replaces the result of `root` with the equal value that `build` returns, if `decisions` allow
  /// it, and returns that value. It gets the root's names; other new ops get none, since their
  /// contents are new. All get the nodes of `root` and of the `absorbed` ops whose work they take
  /// over. Ops that this leaves unused are erased, and those all stand before the root.
  Value replace(Rewrite rewrite, Operation *root, ArrayRef<Operation *> absorbed,
                const llvm::Twine &what, function_ref<Value(GraphBuilder &)> build) const;

  const Decisions &decisions;
};

/// Erases those of the ops that nothing uses, and then any operands that this leaves unused.
void eraseIfUnused(llvm::SetVector<Operation *> pending);

/// A copy of `op` in front of `before`, with other operands and another type. It has the op's own
/// nodes alone, since the earliest node of an origin names its kernel and is blamed for its errors.
Value cloneAs(Operation *op, mlir::ValueRange operands, ArrayRef<Dim> shape, DType dtype,
              Operation *before);

/// Visits the graph's ops in order, in regions too. `visit` may replace the op that it is given.
void forEachOp(mlir::ModuleOp module, function_ref<void(Operation *)> visit);

} // namespace glassine
