#include "passes/Passes.h"
#include "passes/Rewriter.h"

#include "mlir/IR/OperationSupport.h"

#include <unordered_map>

namespace glassine {

void eliminateCommonSubexpressions(mlir::ModuleOp module, const Decisions &decisions) {
  using Equivalence = mlir::OperationEquivalence;
  Rewriter rewriter(decisions);
  std::unordered_multimap<size_t, Operation *> seen;
  llvm::DenseMap<std::pair<Attribute, mlir::Type>, Operation *> constants;
  auto firstOfItsKind = [&](Operation *op) {
    // An op in a region is of no use to those after the region.
    auto isInScope = [&](Operation *earlier) {
      return earlier->getParentRegion()->isAncestor(op->getParentRegion());
    };
    if (auto constant = dyn_cast<ConstantOp>(op)) {
      Operation *&first = constants[{constant.getRecipe(), constant.getType()}];
      return first && isInScope(first) ? first : first = op;
    }
    size_t hash =
        Equivalence::computeHash(op, Equivalence::directHashValue, Equivalence::ignoreHashValue,
                                 Equivalence::IgnoreLocations);
    for (Operation *earlier : llvm::make_second_range(llvm::make_range(seen.equal_range(hash))))
      if (isInScope(earlier) &&
          Equivalence::isEquivalentTo(op, earlier, Equivalence::exactValueMatch, nullptr,
                                      Equivalence::IgnoreLocations))
        return earlier;
    return seen.emplace(hash, op)->second;
  };
  forEachOp(module, [&](Operation *op) {
    if (op->getNumResults() != 1 || isFlow(op))
      return;
    if (Operation *first = firstOfItsKind(op); first != op)
      rewriter.replace(Rewrite::CommonSubexpression, op, {}, "repeats an earlier result",
                       [&](GraphBuilder &) { return first->getResult(0); });
  });
}

} // namespace glassine
