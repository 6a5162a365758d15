#include "passes/RecognizeAttention.h"

#include "ir/Constant.h"
#include "passes/Dequantization.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace glassine {

/// The most ops on either side of the softmax. A scale, a cap and several masks take far fewer.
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
      else if (isElementwise(user) && checksOf(user).empty() &&
               shapeOf(user->getResult(0)) == shapeOf(start->getResult(0)))
        ops.insert(user);
      else
        return nullptr;
    }
  }
  ops.insert(end);
  return end;
}

/// Constant keys or values are faster as packed weights, so they are left to a plain product.
static bool hasConstantWeights(MatMulOp op) {
  return Constant::of(op.getRhs()) || isDequantized(op.getRhs());
}

/// The ops of the attention that starts with `scores`, or none.
static SmallVector<Operation *> matchAttention(MatMulOp scores) {
  DType dtype = dtypeOf(scores);
  if (!isFloat(dtype) || hasConstantWeights(scores))
    return {};
  llvm::SetVector<Operation *> ops;
  ops.insert(scores);
  auto softmax = followTo<SoftmaxOp>(ops);
  if (!softmax || softmax.getLog() || softmax.getAxes() != ArrayRef(rankOf(scores) - 1) ||
      widened(dtypeOf(softmax)) != widened(dtype))
    return {};
  auto result = followTo<MatMulOp>(ops);
  if (!result || dtypeOf(result) != dtype || hasConstantWeights(result) ||
      shapeOf(result).drop_back() != shapeOf(scores).drop_back())
    return {};
  SmallVector<Operation *> ordered(ops.begin(), ops.end());
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ordered;
}

void forEachAttention(mlir::ModuleOp module, function_ref<void(ArrayRef<Operation *>)> visit) {
  // An attention waits for its last op, since replacing that erases all the others.
  llvm::DenseMap<Operation *, SmallVector<Operation *>> endingAt;
  forEachOp(module, [&](Operation *op) {
    if (auto found = endingAt.find(op); found != endingAt.end()) {
      SmallVector<Operation *> ops = std::move(found->second);
      endingAt.erase(found);
      return visit(ops);
    }
    if (auto scores = dyn_cast<MatMulOp>(op))
      if (SmallVector<Operation *> ops = matchAttention(scores); !ops.empty())
        endingAt.try_emplace(ops.back(), ops);
  });
}

/// Fills a region with copies of the ops between the first and the last of `ops`.
static void fillRegion(mlir::Region &region, ArrayRef<Operation *> ops, ArrayRef<Value> extras) {
  mlir::OpBuilder builder(ops.front()->getContext());
  mlir::Block *block = builder.createBlock(&region);
  mlir::IRMapping inside;
  auto pass = [&](Value value) {
    inside.map(value, block->addArgument(value.getType(), value.getLoc()));
  };
  pass(ops.front()->getResult(0));
  llvm::for_each(extras, pass);
  for (Operation *op : ops.drop_front().drop_back())
    builder.clone(*op, inside);
  ReturnOp::create(builder, ops.back()->getLoc(), inside.lookup(ops.back()->getOperand(0)));
}

static Value buildAttention(ArrayRef<Operation *> ops) {
  llvm::SetVector<Value> extras;
  for (Operation *op : ops.drop_front().drop_back())
    for (Value operand : op->getOperands())
      if (!llvm::is_contained(ops, operand.getDefiningOp()))
        extras.insert(operand);
  auto first = cast<MatMulOp>(ops.front()), last = cast<MatMulOp>(ops.back());
  mlir::OpBuilder builder(last);
  auto attention =
      AttentionOp::create(builder, builder.getUnknownLoc(), last.getType(), first.getLhs(),
                          first.getRhs(), last.getRhs(), extras.getArrayRef());
  size_t softmax = llvm::find_if(ops, llvm::IsaPred<SoftmaxOp>) - ops.begin();
  fillRegion(attention.getScore(), ops.take_front(softmax + 1), extras.getArrayRef());
  fillRegion(attention.getWeigh(), ops.drop_front(softmax), extras.getArrayRef());
  return attention;
}

void recognizeAttention(mlir::ModuleOp module, const Decisions &decisions) {
  forEachAttention(module, [&](ArrayRef<Operation *> ops) {
    if (!decisions.isEnabled(Rewrite::Vectorize))
      return decisions.decline(Rewrite::FuseAttention, ops.front()->getLoc(),
                               "its kernel needs vectors, which are disabled");
    Rewriter(decisions).replace(Rewrite::FuseAttention, ops.back(), ops.drop_back(),
                                "is part of an attention",
                                [&](GraphBuilder &) { return buildAttention(ops); });
  });
}

} // namespace glassine
