#include "import/specialize/SymbolicOps.h"

#include "import/Limits.h"
#include "interp/Interpreter.h"
#include "interp/Movement.h"
#include "ir/ScalarFn.h"
#include "support/Error.h"

namespace glassine {

bool hasSymbolicElements(TensorType type) {
  if (isReference(type.getDtype()) || bitWidth(type.getDtype()) < 8)
    return false;
  if (!llvm::is_contained({DType::I64, DType::I32, DType::Bool}, type.getDtype()))
    return false;
  std::optional<Extents> shape = constantValues(type.getShape());
  return shape && elementCount(*shape) <= limits::maxSymbolicElements;
}

static Extents extentsOf(Value value) { return *constantValues(shapeOf(value)); }

Elements unknownElements(Value value) {
  Elements elements;
  for (int64_t index = 0, count = elementCount(extentsOf(value)); index < count; ++index)
    elements.push_back({std::nullopt, value, index});
  return elements;
}

//===--- Scalar functions -------------------------------------------------------------------===//

/// 1 where `a <= b`, and else 0.
static Dim atMost(const Dim &a, const Dim &b, const Assumptions &assumptions) {
  if (std::optional<bool> proof = assumptions.prove(isAtMost(a, b)))
    return *proof;
  return min(max(b - a + 1, 0), 1);
}

static Dim equal(const Dim &a, const Dim &b, const Assumptions &assumptions) {
  if (std::optional<bool> proof = assumptions.prove(isEqual(a, b)))
    return *proof;
  return 1 - min(max(a - b, b - a), 1);
}

static std::optional<Dim> divide(ScalarFn fn, const Dim &a, const Dim &b,
                                 Assumptions &assumptions) {
  if (!assumptions.presume(isAtMost(1, b), "compiled for a positive divisor"))
    return std::nullopt;
  if (fn == ScalarFn::Mod)
    return floorMod(a, b);
  // Truncating is rounding down on one side of zero, and up on the other.
  int64_t sign = a.range().high <= 0 ? -1 : 1;
  if (!assumptions.presume(isAtMost(0, sign * a), "compiled for a dividend that is not negative"))
    return std::nullopt;
  return sign * (fn == ScalarFn::Div ? floorDiv(sign * a, b) : floorMod(sign * a, b));
}

/// The function over the unbounded integers.
static std::optional<Dim> applyExactly(ScalarFn fn, DType dtype, ArrayRef<Dim> x,
                                       Assumptions &assumptions) {
  using enum ScalarFn;
  auto ifBool = [&](const Dim &dim) {
    return dtype == DType::Bool ? std::optional(dim) : std::nullopt;
  };
  switch (fn) {
  case Cast:
    return dtype == DType::Bool ? 1 - equal(x[0], 0, assumptions) : x[0];
  case Select:
    return x[2] + x[0] * (x[1] - x[2]);
  case Neg:
    return -x[0];
  case Abs:
    return assumptions.greatest(x[0], -x[0]);
  case Sign:
    return min(max(x[0], -1), 1);
  case Add:
    return x[0] + x[1];
  case Sub:
    return x[0] - x[1];
  case Mul:
    return x[0] * x[1];
  case Div:
  case Mod:
  case Rem:
    return divide(fn, x[0], x[1], assumptions);
  case Min:
    return assumptions.least(x[0], x[1]);
  case Max:
    return assumptions.greatest(x[0], x[1]);
  case Equal:
    return equal(x[0], x[1], assumptions);
  case Less:
    return atMost(x[0] + 1, x[1], assumptions);
  case LessEqual:
    return atMost(x[0], x[1], assumptions);
  case Not:
    return ifBool(1 - x[0]);
  case And:
    return ifBool(min(x[0], x[1]));
  case Or:
    return ifBool(max(x[0], x[1]));
  case Xor:
    return ifBool(1 - equal(x[0], x[1], assumptions));
  default:
    return std::nullopt;
  }
}

static std::optional<Dim> apply(ScalarFn fn, DType dtype, ArrayRef<Dim> operands,
                                Assumptions &assumptions) try {
  std::optional<Dim> result = applyExactly(fn, dtype, operands, assumptions);
  if (!result || result->complexity() > limits::maxDimComplexity)
    return std::nullopt;
  constexpr StringRef reason = "compiled for a value that fits int32";
  if (dtype == DType::I32 && !(assumptions.presume(isAtMost(*result, INT32_MAX), reason) &&
                               assumptions.presume(isAtMost(INT32_MIN, *result), reason)))
    return std::nullopt;
  return result;
} catch (const ModelError &) {
  // It overflows int64, so it is left to wrap at run time.
  return std::nullopt;
}

//===--- Ops --------------------------------------------------------------------------------===//

/// A tensor shaped like `value` that counts from `first`. Running an op on it shows where the op
/// moves each element.
static Tensor positionsOf(Value value, int64_t first = 0) {
  Tensor positions = Tensor::uninitialized(DType::I64, extentsOf(value));
  for (int64_t &position : positions.values<int64_t>())
    position = first++;
  return positions;
}

static void evaluateMap(MapOp op, ArrayRef<Elements> operands, Assumptions &assumptions,
                        Elements &result) {
  SmallVector<Tensor, 3> positions;
  for (Value input : op.getInputs())
    positions.push_back(broadcast(positionsOf(input), extentsOf(op)));
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    auto operand = [&](size_t n) -> const Element & {
      return operands[n][positions[n].integerAt(i)];
    };
    Shape dims;
    for (size_t n = 0; n < operands.size() && operand(n).dim; ++n)
      dims.push_back(*operand(n).dim);
    if (op.getFn() == ScalarFn::Select && !dims.empty() && dims[0].isConstant())
      result[i] = operand(dims[0] == 0 ? 2 : 1);
    else if (dims.size() == operands.size())
      result[i].dim = apply(op.getFn(), dtypeOf(op), dims, assumptions);
    else if (op.getFn() == ScalarFn::Cast && dtypeOf(op) == DType::I64)
      result[i] = operand(0);
  }
}

static void evaluateReduce(ReduceOp op, const Elements &input, Assumptions &assumptions,
                           Elements &result) {
  if (op.getKind() == Reduction::Mean)
    return;
  Tensor targets = broadcast(positionsOf(op), extentsOf(op.getInput()));
  std::vector<bool> started(result.size());
  for (auto [element, target] : llvm::zip(input, targets.values<int64_t>())) {
    std::optional<Dim> &total = result[target].dim;
    if (!started[target] || !element.dim)
      total = element.dim;
    else if (total)
      total = apply(combinerOf(op.getKind()), dtypeOf(op), {*total, *element.dim}, assumptions);
    started[target] = true;
  }
}

static std::optional<Tensor> constantTensor(Value value, const Elements &elements) {
  SmallVector<int64_t> values;
  for (const Element &element : elements) {
    if (!element.dim || !element.dim->isConstant())
      return std::nullopt;
    values.push_back(element.dim->constantTerm());
  }
  return Tensor::of<int64_t>(extentsOf(value), values);
}

/// Lets the interpreter move the elements' positions.
static void evaluateMovement(Operation *op, ArrayRef<Elements> operands, Elements &result) try {
  if (auto slice = dyn_cast<SliceOp>(op); slice && !constantValues(slice.getStarts()))
    return;
  if (auto pad = dyn_cast<PadOp>(op); pad && !constantValues(pad.getBefore()))
    return;
  Elements moved;
  std::vector<Tensor> tensors;
  for (auto [n, value, elements] : llvm::enumerate(op->getOperands(), operands)) {
    if (n == 0 || !isa<GatherOp>(op)) {
      tensors.push_back(positionsOf(value, std::ssize(moved)));
      llvm::append_range(moved, elements);
    } else if (std::optional<Tensor> indices = constantTensor(value, elements)) {
      tensors.push_back(*indices);
    } else {
      return;
    }
  }
  Tensor positions = evaluateOp(op, tensors);
  for (auto [element, position] : llvm::zip(result, positions.values<int64_t>()))
    element = moved[position];
} catch (const RunError &) {
  // An index out of range is left to fail the run.
  return;
}

Elements evaluateSymbolically(Operation *op, ArrayRef<Elements> operands,
                              Assumptions &assumptions) {
  Elements result = unknownElements(op->getResult(0));
  if (auto dims = dyn_cast<DimsOp>(op))
    for (auto [element, dim] : llvm::zip(result, dims.getValues()))
      element.dim = dim;
  else if (auto map = dyn_cast<MapOp>(op))
    evaluateMap(map, operands, assumptions, result);
  else if (auto reduce = dyn_cast<ReduceOp>(op))
    evaluateReduce(reduce, operands.front(), assumptions, result);
  else if (isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, ConcatOp, PadOp, GatherOp>(op))
    evaluateMovement(op, operands, result);
  return result;
}

} // namespace glassine
