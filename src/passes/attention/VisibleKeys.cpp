#include "passes/attention/VisibleKeys.h"

#include "ir/ScalarFn.h"
#include "ir/ops/GraphBuilder.h"
#include "passes/Matching.h"
#include "passes/attention/Formula.h"

namespace glassine {

using enum ScalarFn;

/// A score of this or less gets no weight beside any score that a model really makes. It is below
/// the lowest float16, since that one is within reach of real scores.
constexpr double hidingScore = -3e38;

using Mask = VisibleKeys::Mask;

/// A scale of up to this, or down to its inverse, leaves a hidden score far below any real one.
constexpr double largestScale = 1e6;

static bool hides(Value value) { return uniformValue(value).value_or(0) <= hidingScore; }

static bool isOrdinaryConstant(Value value) {
  return allElements(value, [](double number) { return number > hidingScore; });
}

/// Whether the op leaves the scores that are hidden so. `other` is its operand beside the scores.
static bool keepsHidden(MapOp map, Value scores, Value other) {
  double scale = uniformValue(other).value_or(0);
  if (map.getFn() == Mul || (map.getFn() == Div && map.getOperand(0) == scores))
    return scale >= 1 / largestScale && scale <= largestScale;
  return (map.getFn() == Cast && isFloat(dtypeOf(scores))) || (map.getFn() == Max && hides(other));
}

/// The masks that the scores pass through on their way to `softmax`. Absent if there may be
/// another, of a form that is not known here: it could hide the very keys that these show.
static std::optional<SmallVector<Mask>> masksBefore(Operation *softmax, ArrayRef<Operation *> ops) {
  auto isScores = [&](Value value) { return llvm::is_contained(ops, value.getDefiningOp()); };
  SmallVector<Mask> masks;
  Value result = softmax->getOperand(0);
  while (auto map = result.getDefiningOp<MapOp>()) {
    mlir::OperandRange in = map.getInputs();
    if (llvm::count_if(in, isScores) != 1)
      break;
    Value scores = *llvm::find_if(in, isScores),
          other = in.front() == scores ? in.back() : in.front();
    if (map.getFn() == Select && in[0] != scores && hides(in[in[1] == scores ? 2 : 1]))
      masks.push_back({in[0], /*hidesIfTrue=*/in[2] == scores});
    else if (map.getFn() == Add && !isOrdinaryConstant(other))
      masks.push_back({other});
    else if (map.getFn() != Add && !keepsHidden(map, scores, other))
      break;
    result = scores;
  }
  auto hidesSomeKeys = [](const Mask &mask) {
    return rankOf(mask.value) > 0 && shapeOf(mask.value).back() != 1;
  };
  if (llvm::none_of(masks, hidesSomeKeys))
    return SmallVector<Mask>();

  auto mayHide = [&](Value operand) {
    bool isScale = product(shapeOf(operand)) == 1 && !hides(operand);
    return isFloat(dtypeOf(operand)) && !isScores(operand) && !isScale &&
           !isOrdinaryConstant(operand);
  };
  for (Operation *op : ops.drop_front())
    if (!result.getDefiningOp()->isBeforeInBlock(op) && llvm::any_of(op->getOperands(), mayHide))
      return std::nullopt;
  return masks;
}

/// Whether the ops after the softmax leave a weight of zero as it is.
static bool keepsZeros(Operation *softmax, ArrayRef<Operation *> ops) {
  Value weights = ops.back()->getOperand(0);
  while (auto map = weights.getDefiningOp<MapOp>()) {
    if (map.getFn() == Cast)
      weights = map.getOperand(0);
    else if (map.getFn() == Select && uniformValue(map.getOperand(1)) == 0)
      weights = map.getOperand(2);
    else if (map.getFn() == Select && uniformValue(map.getOperand(2)) == 0)
      weights = map.getOperand(1);
    else
      break;
  }
  return weights.getDefiningOp() == softmax;
}

/// The least or the greatest visible key of each query. Each of the two has ops of its own for the
/// masks, which its reduction then computes without storing them.
static Value extremeKey(Reduction kind, ArrayRef<Mask> masks, Operation *before, Location origin) {
  mlir::OpBuilder builder(before);
  GraphBuilder emit(builder, origin);
  Shape shape;
  for (const Mask &mask : masks)
    shape = broadcastShapes(shape, shapeOf(mask.value));
  Value key = emit.iota(shape, std::ssize(shape) - 1);
  Value none = emit.constant(identityOf(kind, DType::I64));
  for (auto [value, hidesIfTrue] : masks) {
    llvm::SetVector<Operation *> made;
    value = Formula::ofMask(value).repeat(shape, before, origin, made);
    if (isFloat(dtypeOf(value))) {
      value = emit.cast(emit.broadcast(value, shape), widened(dtypeOf(value)));
      value = emit.map(LessEqual, {value, emit.scalar(dtypeOf(value), hidingScore)});
      hidesIfTrue = true;
    }
    key = emit.map(Select, {value, hidesIfTrue ? none : key, hidesIfTrue ? key : none});
  }
  return emit.reduce(kind, key, std::ssize(shape) - 1);
}

SmallVector<Value> VisibleKeys::of(ArrayRef<Operation *> ops) {
  Operation *softmax = *llvm::find_if(ops, llvm::IsaPred<SoftmaxOp>);
  std::optional<SmallVector<Mask>> all = masksBefore(softmax, ops);
  if (all && all->empty())
    return {};
  Location origin = originOf(blamedNode(softmax->getLoc()));
  if (!all || !keepsZeros(softmax, ops)) {
    decisions.decline(Rewrite::SkipKeys, origin,
                      all ? "an op after the softmax may weigh hidden keys"
                          : "an op before its mask may hide the keys that the mask shows");
    return {};
  }
  const SmallVector<Mask> &masks = *all;
  if (!decisions.allow(Rewrite::SkipKeys, origin, "visits only the keys that its mask shows"))
    return {};
  for (Found &found : known[masks.front().value])
    if (found.masks == masks && found.range.front().getParentBlock() == softmax->getBlock())
      return found.range;
  SmallVector<Value> range;
  for (Reduction kind : {Reduction::Min, Reduction::Max})
    range.push_back(extremeKey(kind, masks, ops.back(), origin));
  known[masks.front().value].push_back({masks, range});
  return range;
}

} // namespace glassine
