#include "passes/attention/Formula.h"

#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "passes/Rewriter.h"

namespace glassine {

/// The most ops in a formula, each use counted. Each is repeated for every score.
constexpr size_t maxFormulaOps = 24;

static Shape withoutOnes(Value value) {
  return llvm::filter_to_vector<4>(shapeOf(value), [](const Dim &dim) { return dim != 1; });
}

/// Whether the op is a view of any operand, even one that is a broadcast.
static bool isAlwaysView(Operation *op) {
  return op && isView(op) &&
         (!isa<ReshapeOp>(op) || withoutOnes(op->getOperand(0)) == withoutOnes(op->getResult(0)));
}

static bool isMatrix(Value value) {
  return rankOf(value) >= 2 && !llvm::is_contained(shapeOf(value).take_back(2), Dim(1));
}

/// The matrix of which `value` is a view, or the first tensor on the way that is no matrix.
static Value underViews(Value value, SmallVector<Operation *> &views) {
  for (; isMatrix(value) && isAlwaysView(value.getDefiningOp());
       value = views.back()->getOperand(0))
    views.push_back(value.getDefiningOp());
  return value;
}

bool Formula::addMask(Value value) {
  SmallVector<Operation *> views;
  value = underViews(value, views);
  if (!isMatrix(value))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || !isElementwise(op) || !checksOf(op).empty() || ++uses > maxFormulaOps)
    return false;
  ops.insert_range(views);
  ops.insert(op);
  return llvm::all_of(op->getOperands(), [&](Value operand) { return addMask(operand); });
}

Formula Formula::ofMask(Value mask) {
  Formula formula(mask);
  return formula.addMask(mask) ? formula : Formula(mask);
}

Value encodedOperand(Operation *op) {
  if (!op || !isElementwise(op))
    return nullptr;
  ScalarFn fn = functionOf(op);
  bool clears = fn == ScalarFn::Select && uniformValue(op->getOperand(2)) == 0;
  Value operand = op->getOperand(clears ? 1 : 0);
  return (clears || fn == ScalarFn::Cast || fn == ScalarFn::Dequantize) &&
                 shapeOf(operand) == shapeOf(op->getResult(0))
             ? operand
             : nullptr;
}

Formula Formula::ofDecoded(Value decoded) {
  Formula formula(decoded);
  SmallVector<Operation *> views;
  for (Value value = decoded; value.hasOneUse() && formula.ops.size() < maxFormulaOps;) {
    Operation *op = value.getDefiningOp();
    if (isAlwaysView(op)) {
      views.push_back(op);
      value = op->getOperand(0);
    } else if ((value = encodedOperand(op))) {
      formula.ops.insert_range(std::exchange(views, {}));
      formula.ops.insert(op);
    } else {
      break;
    }
  }
  return formula;
}

namespace {
struct Repeater {
  /// `view(value)`.
  Value repeat(Value value, function_ref<Value(Value)> view) {
    Operation *op = value.getDefiningOp();
    if (!ops.contains(op))
      return view(value);
    ArrayRef<Dim> own = shapeOf(value);
    if (isView(op))
      return repeat(op->getOperand(0),
                    [&](Value operand) { return view(copy(op, operand, own, dtypeOf(operand))); });
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      // One operand must give the op its shape, and the others that are scalars can stay so.
      bool isScalar =
          rankOf(operand) == 0 && !own.empty() && !ops.contains(operand.getDefiningOp());
      operands.push_back(isScalar ? operand : repeat(operand, [&](Value inner) {
        return view(emit.broadcast(inner, own));
      }));
    }
    Value result = copy(op, operands, shape, dtypeOf(value));
    made.insert(result.getDefiningOp());
    return result;
  }

  Value copy(Operation *op, mlir::ValueRange operands, ArrayRef<Dim> own, DType dtype) const {
    Value result = cloneAs(op, operands, own, dtype, before);
    result.setLoc(origin);
    return result;
  }

  const llvm::SmallPtrSetImpl<Operation *> &ops;
  ArrayRef<Dim> shape;
  Operation *before;
  Location origin;
  GraphBuilder &emit;
  llvm::SetVector<Operation *> &made;
};
} // namespace

Value Formula::repeat(ArrayRef<Dim> shape, Operation *before, Location origin,
                      llvm::SetVector<Operation *> &made) const {
  if (ops.empty())
    return root;
  mlir::OpBuilder builder(before);
  GraphBuilder emit(builder, origin);
  return Repeater{ops, shape, before, origin, emit, made}.repeat(
      root, [&](Value value) { return emit.broadcast(value, shape); });
}

} // namespace glassine
