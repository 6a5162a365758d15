#include "import/ops/layers/Contractions.h"

#include "import/Loops.h"
#include "import/ops/Composites.h"
#include "import/ops/Ops.h"
#include "import/ops/movement/Selection.h"

namespace glassine {

/// A zero point in agreement with a matrix that is summed along `axis`.
static Value conformZeroPoint(Node &node, Value zero, Value matrix, int64_t axis) {
  if (rankOf(zero) == 0)
    return zero;
  Shape shape(shapeOf(matrix));
  shape.end()[axis] = 1;
  return node.conform(node.expand(zero, shape), shape,
                      "the zero point does not broadcast to its tensor");
}

static Value matMul(Node &node, Value lhs, Value rhs, ArrayRef<Value> zeros = {}) {
  constexpr StringRef reason = "inner dimensions differ";
  Dim inner = node.unify(shapeOf(lhs).back(), shapeOf(rhs)[rankOf(rhs) - 2], reason);
  Value operands[] = {node.conformAxis(lhs, rankOf(lhs) - 1, inner, reason),
                      node.conformAxis(rhs, rankOf(rhs) - 2, inner, reason)};
  node.prepareBroadcast(operands, /*ignored=*/2);
  SmallVector<Value> conformed;
  for (auto [zero, matrix, axis] : llvm::zip(zeros, operands, std::array{-1, -2}))
    conformed.push_back(conformZeroPoint(node, zero, matrix, axis));
  return node.emit().matMul(operands[0], operands[1], conformed);
}

/// A vector is a matrix of one row on the left and of one column on the right, which the result
/// then loses.
Value multiply(Node &node, Value lhs, Value rhs, ArrayRef<Value> zeros) {
  check(rankOf(lhs) > 0 && rankOf(rhs) > 0, "each operand needs at least one axis");
  bool isRow = rankOf(lhs) == 1, isColumn = rankOf(rhs) == 1;
  Value result = matMul(node, isRow ? node.emit().reshape(lhs, {1, shapeOf(lhs)[0]}) : lhs,
                        withTrailingAxes(node, rhs, isColumn), zeros);
  Shape shape(shapeOf(result));
  if (isRow)
    shape.erase(shape.end() - 2);
  if (isColumn)
    shape.pop_back();
  return node.emit().reshape(result, shape);
}

static Value importMatMul(Node &node) { return multiply(node, node.input(0), node.input(1)); }

static Value withLastAxesSwapped(Node &node, Value x) {
  Axes order = axisRange(0, rankOf(x));
  std::swap(order[order.size() - 2], order.back());
  return node.emit().transpose(x, order);
}

static Value importGemm(Node &node) {
  if (node.opset() < 29)
    check(rankOf(node.input(0)) == 2 && rankOf(node.input(1)) == 2, "A and B must be matrices");
  check(rankOf(node.input(1)) == 2, "B must be a matrix");
  auto matrix = [&](size_t index, StringRef transposed) {
    Value x = node.input(index);
    return node.flagAttr(transposed) && rankOf(x) > 1 ? withLastAxesSwapped(node, x) : x;
  };
  Value a = matrix(0, "transA"), b = matrix(1, "transB"), c = node.optionalInput(2);
  float alpha = node.floatAttr("alpha", 1), beta = node.floatAttr("beta", 1);

  // The factors are floats even where the matrices are not.
  DType dtype = dtypeOf(a);
  DType sumType = isFloat(dtype) || (alpha == 1 && (beta == 1 || !c)) ? dtype : DType::F64;
  auto scale = [&](Value x, float factor) {
    x = node.emit().cast(x, sumType);
    return factor == 1 ? x : node.map(ScalarFn::Mul, {x, factor});
  };
  Value result = scale(multiply(node, a, b), alpha);
  if (c && beta != 0)
    result = node.conform(node.map(ScalarFn::Add, {result, scale(c, beta)}), shapeOf(result),
                          "C does not broadcast to the product");
  return node.emit().cast(result, dtype);
}

/// One product for each group that is chosen, of the rows that chose it. ONNX's definition would
/// copy a whole matrix of weights for every row.
static Value importGroupedMatMul(Node &node) {
  Value input = node.input(0), weights = node.input(1), choices = node.input(2);
  check(rankOf(input) == 2 && rankOf(weights) == 3 && rankOf(choices) == 2,
        "the input, the weights and the indices must have 2, 3 and 2 axes");
  if (node.flagAttr("transB"))
    weights = withLastAxesSwapped(node, weights);
  Dim tokens = node.unify(shapeOf(input)[0], shapeOf(choices)[0],
                          "the input and the indices differ in rows");
  Dim perToken = shapeOf(choices)[1], groups = shapeOf(weights)[0], columns = shapeOf(weights)[2];
  node.unify(shapeOf(input)[1], shapeOf(weights)[1], "inner dimensions differ");
  Value bias = node.optionalInput(3);
  if (bias)
    bias = node.conform(bias, {groups, columns}, "the bias needs one row for each group");
  choices = node.emit().reshape(choices, tokens * perToken);
  Value chosen = importAs(node, "Unique", choices);

  DType dtype = dtypeOf(input), wide = widened(dtype);
  auto multiplyGroup = [&](const Dim &number, ArrayRef<Value> carried) {
    Value index = pickAlong(node, chosen, 0, number);
    constexpr StringRef reason = "a group index is out of range";
    Dim group = node.extent(node.values().read(index).front(), reason);
    node.assumptions().require(isAtMost(group + 1, groups), reason);
    auto ofGroup = [&](Value x) { return node.emit().cast(pickAlong(node, x, 0, group), wide); };
    Value places = truePositions(node, node.map(ScalarFn::Equal, {choices, index}));
    Value rows =
        takeAlong(node, input, 0, node.map(ScalarFn::Div, {places, node.scalar(max(perToken, 1))}));
    Value products = matMul(node, node.emit().cast(rows, wide), ofGroup(weights));
    if (bias)
      products = node.map(ScalarFn::Add, {products, ofGroup(bias)});
    return Iteration{
        {node.emit().scatter(std::nullopt, carried[0], node.emit().cast(products, dtype),
                             withTrailingAxes(node, places, 1), {-1, 1})}};
  };
  Iteration first{{filled(node, dtype, {tokens * perToken, columns}, 0)}};
  return node.emit().reshape(emitLoop(node, shapeOf(chosen)[0], first, multiplyGroup).carried[0],
                             {tokens, perToken, columns});
}

OpFamily contractionOps() {
  return {
      {"Gemm", inFloat32<importGemm>},
      {"GroupedMatMul", importGroupedMatMul},
      {"MatMul", importMatMul},
  };
}

} // namespace glassine
