#include "passes/attention/RecognizeAttention.h"

#include "ir/Constant.h"
#include "passes/Dequantization.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"
#include "passes/attention/Formula.h"
#include "passes/attention/VisibleKeys.h"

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

namespace {
/// The ops for one of an attention's regions, in order, which make `result` from `first`.
struct Stage {
  Value first, result;
  llvm::SetVector<Operation *> ops;
  /// The origin of the op that takes the result.
  Location user;
};
} // namespace

static Stage decodingStage(MatMulOp product, Operation *before) {
  Value decoded = product.getRhs();
  Stage stage{.user = mergeNodes(product.getContext(), product.getLoc())};
  stage.first = stage.result =
      Formula::ofDecoded(decoded).repeat(shapeOf(decoded), before, stage.user, stage.ops);
  while (stage.ops.contains(stage.first.getDefiningOp()))
    stage.first = encodedOperand(stage.first.getDefiningOp());
  return stage;
}

/// Gives each reduction of a mask its own formula, so that the mask need not be stored for them.
static void repeatForReductions(Value mask) {
  for (mlir::OpOperand &use : llvm::make_early_inc_range(mask.getUses())) {
    llvm::SetVector<Operation *> made;
    if (Operation *user = use.getOwner(); isa<ReduceOp>(user))
      use.set(Formula::ofMask(mask).repeat(shapeOf(mask), user,
                                           mergeNodes(user->getContext(), user->getLoc()), made));
  }
}

/// The stage between the first and the last of `ops`. It computes its own masks where it can.
static Stage scoringStage(ArrayRef<Operation *> ops, llvm::SetVector<Operation *> &replaced) {
  Stage stage{ops.front()->getResult(0), ops.back()->getOperand(0), {}, ops.back()->getLoc()};
  for (Operation *op : ops.drop_front().drop_back()) {
    for (mlir::OpOperand &operand : op->getOpOperands()) {
      Value mask = operand.get();
      if (llvm::is_contained(ops, mask.getDefiningOp()))
        continue;
      Location origin = mergeNodes(op->getContext(), op->getLoc());
      operand.set(Formula::ofMask(mask).repeat(shapeOf(stage.first), op, origin, stage.ops));
      if (operand.get() != mask && replaced.insert(mask.getDefiningOp()))
        repeatForReductions(mask);
    }
    stage.ops.insert(op);
  }
  return stage;
}

static void fillRegion(mlir::Region &region, const Stage &stage, ArrayRef<Value> extras) {
  mlir::OpBuilder builder(stage.user.getContext());
  mlir::Block *block = builder.createBlock(&region);
  mlir::IRMapping inside;
  Value first = block->addArgument(stage.first.getType(), stage.first.getLoc());
  for (Value extra : extras)
    inside.map(extra, block->addArgument(extra.getType(), extra.getLoc()));
  inside.map(stage.first, first);
  for (Operation *op : stage.ops)
    builder.clone(*op, inside);
  ReturnOp::create(builder, stage.user, inside.lookup(stage.result));
}

/// Adds to `unused` the ops that may be left without a user, and that erasing the attention's own
/// ops does not reach.
static Value buildAttention(ArrayRef<Operation *> ops, ArrayRef<Value> visible,
                            llvm::SetVector<Operation *> &unused) {
  auto first = cast<MatMulOp>(ops.front()), last = cast<MatMulOp>(ops.back());
  size_t softmax = llvm::find_if(ops, llvm::IsaPred<SoftmaxOp>) - ops.begin();
  Stage stages[] = {decodingStage(first, last), decodingStage(last, last),
                    scoringStage(ops.take_front(softmax + 1), unused),
                    scoringStage(ops.drop_front(softmax), unused)};
  for (const Stage &stage : ArrayRef(stages).take_front(2))
    if (!stage.ops.empty())
      unused.insert(stage.ops.back());
  llvm::SetVector<Value> extras;
  for (const Stage &stage : stages)
    for (Operation *op : stage.ops)
      for (Value operand : op->getOperands())
        if (operand != stage.first && !stage.ops.contains(operand.getDefiningOp()))
          extras.insert(operand);
  mlir::OpBuilder builder(last);
  auto attention =
      AttentionOp::create(builder, builder.getUnknownLoc(), last.getType(), first.getLhs(),
                          stages[0].first, stages[1].first, extras.getArrayRef(), visible);
  for (auto [region, stage] : llvm::zip(attention->getRegions(), stages))
    fillRegion(region, stage, extras.getArrayRef());
  return attention;
}

void recognizeAttention(mlir::ModuleOp module, const Decisions &decisions) {
  VisibleKeys visible(decisions);
  // Masks are erased only at the end, since later layers look them up.
  llvm::SetVector<Operation *> unused;
  forEachAttention(module, [&](ArrayRef<Operation *> ops) {
    if (!decisions.isEnabled(Rewrite::Vectorize))
      return decisions.decline(Rewrite::FuseAttention, ops.front()->getLoc(),
                               "its kernel needs vectors, which are disabled");
    Rewriter(decisions).replace(Rewrite::FuseAttention, ops.back(), ops.drop_back(),
                                "is part of an attention", [&](GraphBuilder &) {
                                  SmallVector<Value> range = visible.of(ops);
                                  return buildAttention(ops, range, unused);
                                });
  });
  eraseIfUnused(std::move(unused));
}

} // namespace glassine
