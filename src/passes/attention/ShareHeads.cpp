#include "passes/Passes.h"
#include "passes/Rewriter.h"
#include "passes/attention/RecognizeAttention.h"

namespace glassine {

namespace {
/// Keys or values whose heads are each repeated: a broadcast, a reshape and perhaps a transpose.
struct Repeated {
  static std::optional<Repeated> match(Value value) {
    int64_t rank = rankOf(value);
    auto transpose = value.getDefiningOp<TransposeOp>();
    if (rank < 3 ||
        (transpose && transpose.getPermutation().drop_back(2) != ArrayRef(axisRange(0, rank - 2))))
      return std::nullopt;
    auto reshape = (transpose ? transpose.getInput() : value).getDefiningOp<ReshapeOp>();
    auto broadcast = reshape ? reshape.getInput().getDefiningOp<BroadcastOp>() : nullptr;
    if (!broadcast || rankOf(broadcast) != rank + 1)
      return std::nullopt;
    ArrayRef<Dim> split = shapeOf(broadcast), merged = shapeOf(reshape);
    if (split.drop_back(4) != merged.drop_back(3) || split.take_back(2) != merged.take_back(2))
      return std::nullopt;
    return Repeated{broadcast, transpose && transpose.getPermutation().back() != rank - 1};
  }

  /// The distinct heads, and how often each comes.
  ArrayRef<Dim> heads() { return shapeOf(broadcast).take_back(4).take_front(2); }

  /// The same matrices as a view, with one axis for the distinct heads and one for their repeats.
  Value split(GraphBuilder &emit) {
    Axes order = axisRange(0, rankOf(broadcast));
    if (isTransposed)
      std::swap(order.end()[-1], order.end()[-2]);
    return emit.transpose(broadcast, order);
  }

  BroadcastOp broadcast;
  bool isTransposed;
};
} // namespace

static Shape withHeadsSplit(ArrayRef<Dim> shape, ArrayRef<Dim> heads) {
  Shape split(shape);
  if (shape.size() < 3)
    return split;
  bool isShared = shape.end()[-3] == 1;
  split.end()[-3] = isShared ? 1 : heads[0];
  split.insert(split.end() - 2, isShared ? 1 : heads[1]);
  return split;
}

/// An earlier layer's reshape serves, so that all layers still have one mask and search it once.
static Value sharedReshape(GraphBuilder &emit, Value value, ArrayRef<Dim> shape,
                           Operation *before) {
  for (Operation *user : value.getUsers())
    if (auto reshape = dyn_cast<ReshapeOp>(user); reshape && shapeOf(reshape) == shape &&
                                                  user->getBlock() == before->getBlock() &&
                                                  user->isBeforeInBlock(before))
      return reshape;
  return emit.reshape(value, shape);
}

static void shareHeadsOf(ArrayRef<Operation *> attention, const Rewriter &rewriter) {
  Operation *first = attention.front(), *last = attention.back();
  std::optional<Repeated> keys = Repeated::match(first->getOperand(1)),
                          values = Repeated::match(last->getOperand(1));
  if (!keys || !values || keys->heads() != values->heads() ||
      shapeOf(last->getResult(0)).end()[-3] != product(keys->heads()))
    return;
  rewriter.replace(
      Rewrite::ShareHeads, last, {keys->broadcast, values->broadcast},
      "grouped heads read their keys and values without a copy", [&](GraphBuilder &emit) {
        llvm::DenseMap<Value, Value> split;
        for (Operation *op : attention) {
          SmallVector<Value> operands;
          for (Value operand : op->getOperands()) {
            if (isa<MatMulOp>(op) && operands.size() == 1)
              operands.push_back((op == first ? keys : values)->split(emit));
            else if (split.contains(operand))
              operands.push_back(split.at(operand));
            else
              operands.push_back(sharedReshape(
                  emit, operand, withHeadsSplit(shapeOf(operand), keys->heads()), last));
          }
          Operation *copy = mlir::OpBuilder(last).clone(*op);
          copy->setOperands(operands);
          Value whole = op->getResult(0);
          copy->setLoc(withPartOf(mergeNodes(op->getContext(), op->getLoc()), whole,
                                  Shape(rankOf(whole), Dim(0)), shapeOf(whole)));
          Value result = split[op->getResult(0)] = copy->getResult(0);
          result.setType(TensorType::get(
              op->getContext(), withHeadsSplit(shapeOf(result), keys->heads()), dtypeOf(result)));
          if (auto softmax = dyn_cast<SoftmaxOp>(copy))
            softmax.setAxes(rankOf(result) - 1);
        }
        return emit.reshape(split.at(last->getResult(0)), shapeOf(last->getResult(0)));
      });
}

void shareHeads(mlir::ModuleOp module, const Decisions &decisions) {
  forEachAttention(module,
                   [&](ArrayRef<Operation *> ops) { shareHeadsOf(ops, Rewriter(decisions)); });
}

} // namespace glassine
