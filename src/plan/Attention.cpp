#include "plan/Attention.h"

#include "ir/Constant.h"
#include "passes/Widening.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// Far more than a scale, a cap and several masks take.
constexpr size_t maxElementwiseOps = 16;

/// Adds the elementwise ops that follow from the last of `ops`, and the one `End` that all lead to.
template <typename End>
static End followTo(llvm::SetVector<Operation *> &ops) {
  Operation *start = ops.back();
  size_t first = ops.size() - 1;
  End end;
  for (size_t next = first; next < ops.size(); ++next) {
    if (ops[next]->use_empty() || next - first > maxElementwiseOps)
      return nullptr;
    for (mlir::OpOperand &use : ops[next]->getUses()) {
      Operation *user = use.getOwner();
      if (user->getBlock() != start->getBlock())
        return nullptr;
      if (isa<End>(user) && use.getOperandNumber() == 0 && (!end || end == user))
        end = cast<End>(user);
      else if (isa<MapOp>(user) && checksOf(user).empty() &&
               shapeOf(user->getResult(0)) == shapeOf(start->getResult(0)))
        ops.insert(user);
      else
        return nullptr;
    }
  }
  ops.insert(end);
  return end;
}

/// Those are better packed, which attention's kernel does not do.
static bool hasConstantWeights(MatMulOp op) {
  return Constant::of(op.getRhs()) || isWidened(op.getRhs());
}

SmallVector<Operation *> matchAttention(MatMulOp scores) {
  DType dtype = dtypeOf(scores);
  if ((dtype != DType::F32 && dtype != DType::F64) || hasConstantWeights(scores))
    return {};
  llvm::SetVector<Operation *> ops;
  ops.insert(scores);
  auto softmax = followTo<SoftmaxOp>(ops);
  if (!softmax || softmax.getLog() || softmax.getAxes() != ArrayRef(rankOf(scores) - 1) ||
      dtypeOf(softmax) != dtype)
    return {};
  auto result = followTo<MatMulOp>(ops);
  if (!result || dtypeOf(result) != dtype || hasConstantWeights(result) ||
      shapeOf(result).drop_back() != shapeOf(scores).drop_back())
    return {};
  SmallVector<Operation *> ordered(ops.begin(), ops.end());
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ordered;
}

} // namespace glassine
