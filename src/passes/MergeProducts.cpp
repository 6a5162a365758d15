#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"
#include "support/Error.h"

#include "llvm/ADT/MapVector.h"

namespace glassine {

/// Scales and biases are a constant, or an op or two away from one.
constexpr int maxJoinedDepth = 2;
/// More products would mostly keep results alive that are needed much later.
constexpr size_t maxSiblings = 4;

static bool isRow(Value value) {
  return rankOf(value) == 0 || product(shapeOf(value).drop_back()) == 1;
}

static bool areAlike(ArrayRef<Operation *> ops) {
  return llvm::all_of(ops, [&](Operation *op) {
    return op && isElementwise(op) && checksOf(op).empty() &&
           functionOf(op) == functionOf(ops[0]) &&
           dtypeOf(op->getResult(0)) == dtypeOf(ops[0]->getResult(0));
  });
}

static SmallVector<Value> operandsAt(ArrayRef<Operation *> ops, unsigned index) {
  return llvm::map_to_vector(ops, [&](Operation *op) { return op->getOperand(index); });
}

namespace {
/// Products of one input with different weights, as for an attention's queries, keys and values.
/// Each value that they have one of is joined along its columns.
class Siblings {
public:
  explicit Siblings(ArrayRef<Operation *> products)
      : products(products), first(products.front()),
        ends(llvm::map_to_vector(products,
                                 [](Operation *op) -> Value { return op->getResult(0); })) {
    for (Value product : ends)
      starts.push_back(starts.back() + *shapeOf(product).back().constant());
  }

  /// Follows the elementwise ops after the products. If some were left over, they would no longer
  /// be an epilogue, which would cost more than merging gains.
  bool takeEpilogues() {
    if (isIntegerProduct(first) && !canJoin(operandsAt(products, 3)))
      return false;
    while (llvm::any_of(ends, isReadPointwise))
      if (!takeStep())
        return false;
    return true;
  }

  void merge(const Rewriter &rewriter) {
    Value whole;
    for (size_t number = 0; number < ends.size(); ++number) {
      Operation *end = ends[number].getDefiningOp();
      rewriter.replace(Rewrite::MergeProducts, end, {}, "is a part of one wider product",
                       [&](GraphBuilder &emit) {
                         whole = whole ? whole : build();
                         Shape from(rankOf(whole), Dim(0));
                         from.back() = starts[number];
                         return emit.slice(whole, from, Extents(from.size(), 1),
                                           shapeOf(ends[number]));
                       });
      // Building needs all the products, and replacing one erases it.
      if (!whole)
        return;
    }
  }

private:
  /// One op of each epilogue. A product that has no bias where others do has a null.
  struct Step {
    SmallVector<Operation *> ops;
    unsigned position;
  };

  static bool isReadPointwise(Value value) { return llvm::any_of(value.getUses(), readsPointwise); }

  bool takeStep() {
    Step step{};
    SmallVector<Operation *> present;
    SmallVector<unsigned> positions;
    for (Value end : ends) {
      Operation *user = step.ops.emplace_back(isReadPointwise(end) ? *end.user_begin() : nullptr);
      if (!user)
        continue;
      if (!end.hasOneUse() || !isElementwise(user) || user->getBlock() != first->getBlock() ||
          shapeOf(user->getResult(0)) != shapeOf(end))
        return false;
      present.push_back(user);
      positions.push_back(end.use_begin()->getOperandNumber());
    }
    if (!areAlike(present) || !llvm::all_equal(positions))
      return false;
    step.position = positions.front();
    bool isPartial = present.size() < ends.size();
    if (isPartial && functionOf(present[0]) != ScalarFn::Add)
      return false;
    for (unsigned index = 0; index < present[0]->getNumOperands(); ++index) {
      SmallVector<Value> sides = operandsAt(present, index);
      if (index != step.position && !(isPartial ? areConstantRows(sides) : canJoin(sides)))
        return false;
    }
    for (auto [end, op] : llvm::zip(ends, step.ops))
      end = op ? op->getResult(0) : end;
    steps.push_back(step);
    return true;
  }

  static bool areConstantRows(ArrayRef<Value> values) {
    return llvm::all_of(values, [&](Value value) {
      return Constant::of(value) && isRow(value) && dtypeOf(value) == dtypeOf(values[0]);
    });
  }

  /// Whether all are one value, which is the same along a row and is there before the products.
  bool areShared(ArrayRef<Value> values) const {
    Operation *op = values[0] ? values[0].getDefiningOp() : nullptr;
    return llvm::all_equal(values) && (rankOf(values[0]) == 0 || shapeOf(values[0]).back() == 1) &&
           (!op || op->getBlock() != first->getBlock() || op->isBeforeInBlock(first));
  }

  static SmallVector<Operation *> producersOf(ArrayRef<Value> values) {
    return llvm::map_to_vector(values, [](Value value) { return value.getDefiningOp(); });
  }

  bool canJoin(ArrayRef<Value> values, int depth = 0) const {
    if (areShared(values) || areConstantRows(values))
      return true;
    SmallVector<Operation *> ops = producersOf(values);
    return depth < maxJoinedDepth && areAlike(ops) && llvm::all_of(values, isRow) &&
           llvm::all_of(
               llvm::seq(ops[0]->getNumOperands()),
               [&](unsigned index) { return canJoin(operandsAt(ops, index), depth + 1); });
  }

  Location originOfAll(ArrayRef<Operation *> ops) const {
    SmallVector<Location> origins;
    for (Operation *op : ops)
      if (op)
        origins.push_back(op->getLoc());
    return mergeNodes(first->getContext(), origins);
  }

  Value constantFor(ArrayRef<Value> values, ArrayRef<Constant> parts, int64_t axis) const {
    mlir::OpBuilder builder(first);
    auto present = llvm::filter_to_vector(values, [](Value value) { return !!value; });
    return GraphBuilder(builder, originOfAll(producersOf(present)))
        .constant(Constant::concat(parts, axis));
  }

  /// The joined form of values that `canJoin`. A null is an addend that changes nothing.
  Value join(ArrayRef<Value> values) const {
    if (areShared(values))
      return values[0];
    Value some = *llvm::find_if(values, [](Value value) { return !!value; });
    if (!llvm::all_of(values, [](Value value) { return !value || Constant::of(value); }))
      return joinOps(producersOf(values));
    SmallVector<Constant> parts;
    for (auto [number, value] : llvm::enumerate(values)) {
      Constant part = value ? *Constant::of(value)
                            : Constant::of(some.getContext(), Tensor::scalar(dtypeOf(some), -0.0));
      parts.push_back(part.reshape(part.size()).broadcast(starts[number + 1] - starts[number]));
    }
    return constantFor(values, parts, 0);
  }

  /// `carried` takes the place of the operand at `position`, if it is given.
  Value joinOps(ArrayRef<Operation *> ops, Value carried = nullptr, unsigned position = 0) const {
    Operation *some = *llvm::find_if(ops, [](Operation *op) { return op != nullptr; });
    SmallVector<Value> operands;
    Shape shape;
    for (unsigned index = 0; index < some->getNumOperands(); ++index) {
      auto own = [&](Operation *op) { return op ? op->getOperand(index) : Value(); };
      operands.push_back(carried && index == position ? carried
                                                      : join(llvm::map_to_vector(ops, own)));
      shape = broadcastShapes(shape, shapeOf(operands.back()));
    }
    Value joined = cloneAs(some, operands, shape, dtypeOf(some->getResult(0)), first);
    joined.setLoc(originOfAll(ops));
    return joined;
  }

  Value build() const {
    SmallVector<Value> weights = operandsAt(products, 1);
    auto parts = llvm::map_to_vector(weights, [](Value value) { return *Constant::of(value); });
    Value matrix = constantFor(weights, parts, 1);
    // Dumps and `inspect` show the weights under this name.
    auto names = llvm::map_to_vector(weights, [](Value value) { return nameOf(value); });
    matrix.setLoc(withName(matrix.getLoc(), format("concat({0})", llvm::iterator_range(names))));
    SmallVector<Value> zeros;
    if (isIntegerProduct(first))
      zeros = {first->getOperand(2), join(operandsAt(products, 3))};
    mlir::OpBuilder builder(first);
    Value whole =
        GraphBuilder(builder, originOfAll(products)).matMul(first->getOperand(0), matrix, zeros);
    for (const Step &step : steps)
      whole = joinOps(step.ops, whole, step.position);
    return whole;
  }

  ArrayRef<Operation *> products;
  Operation *first;
  /// The result of each product's epilogue so far.
  SmallVector<Value> ends;
  /// The column where each product starts, and where the last one ends.
  Extents starts{0};
  std::vector<Step> steps;
};
} // namespace

void mergeProducts(mlir::ModuleOp module, const Decisions &decisions) {
  using Key = std::tuple<mlir::Block *, Value, Value, DType>;
  llvm::MapVector<Key, SmallVector<Operation *>> families;
  for (MatMulOp op : opsIn<MatMulOp>(graphOf(module))) {
    std::optional<Constant> weights = Constant::of(op.getRhs());
    if (weights && rankOf(op.getRhs()) == 2 && shapeOf(op).back() != 1 && weights->size() > 0 &&
        weights->withoutBroadcast().size() == weights->size())
      families[{op->getBlock(), op.getLhs(), op.getZeros().empty() ? Value() : op.getZeros()[0],
                weights->dtype()}]
          .push_back(op);
  }
  for (ArrayRef<Operation *> products : llvm::make_second_range(families))
    if (Siblings siblings(products);
        products.size() > 1 && products.size() <= maxSiblings && siblings.takeEpilogues())
      siblings.merge(Rewriter(decisions));
}

} // namespace glassine
