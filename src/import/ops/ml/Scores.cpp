#include "import/ops/ml/Scores.h"

#include "import/ops/Ops.h"
#include "import/ops/Tables.h"

#include <numbers>

namespace glassine {

using enum ScalarFn;

Value readFeatures(Node &node) {
  Value x = node.input(0);
  check(rankOf(x) == 1 || rankOf(x) == 2, "the input must be [features] or [rows, features]");
  return node.emit().reshape(x, {rankOf(x) == 2 ? shapeOf(x)[0] : 1, shapeOf(x).back()});
}

Value readNumbers(Node &node, StringRef name, int64_t count, DType dtype) {
  SmallVector<float> numbers = node.floatsAttr(name);
  check(std::ssize(numbers) == count, "'{0}' must have {1} values, not {2}", name, count,
        numbers.size());
  return node.emit().cast(node.constant(vectorOf<float>(numbers)), dtype);
}

Tensor readStringsOrIntegers(Node &node, StringRef strings, StringRef integers) {
  Tensor texts = vectorOf(node.stringsAttr(strings)),
         numbers = vectorOf<int64_t>(node.intsAttr(integers));
  check((texts.size() > 0) != (numbers.size() > 0), "it needs either '{0}' or '{1}'", strings,
        integers);
  return texts.size() > 0 ? texts : numbers;
}

PostTransform readPostTransform(Node &node) {
  constexpr StringRef names[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(llvm::find(names, node.choiceAttr("post_transform", names)) -
                                    names);
}

/// By Winitzki's approximation of the inverse of erf, which is good to 0.2%. ONNX's reference uses
/// it, so the exact function would not give a model's known results.
static Value probit(Node &node, Value p) {
  constexpr double a = 0.147;
  Value x = node.map(Sub, {node.map(Mul, {p, 2}), 1});
  Value logarithm = node.map(Log1p, {node.map(Neg, {node.map(Mul, {x, x})})});
  Value v = node.map(Add, {node.map(Mul, {logarithm, 0.5}), 2 / (std::numbers::pi * a)});
  Value root =
      node.map(Sqrt, {node.map(Sub, {node.map(Mul, {v, v}), node.map(Div, {logarithm, a})})});
  Value square = node.map(Mul, {node.map(Max, {node.map(Sub, {root, v}), 0}), 2});
  return node.map(Mul, {node.map(Sign, {x}), node.map(Sqrt, {square})});
}

Value applyPostTransform(Node &node, Value scores, PostTransform transform) {
  switch (transform) {
  case PostTransform::None:
    return scores;
  case PostTransform::Softmax:
    return node.emit().softmax(scores, {1});
  case PostTransform::Logistic:
    return node.map(Sigmoid, {scores});
  case PostTransform::SoftmaxZero: {
    Value isZero = node.map(LessEqual, {node.map(Abs, {scores}), 1e-7});
    return node.map(
        Select,
        {isZero, 0, node.emit().softmax(node.map(Select, {isZero, -INFINITY, scores}), {1})});
  }
  case PostTransform::Probit:
    return node.emit().cast(probit(node, node.emit().cast(scores, DType::F64)), dtypeOf(scores));
  }
  llvm_unreachable("unknown transform");
}

Value finishScores(Node &node, Value scores) {
  return node.emit().cast(applyPostTransform(node, scores, readPostTransform(node)), DType::F32);
}

Value scoreBothClasses(Node &node, Value second, double sum) {
  Value isSecond = node.emit().cast(node.emit().iota(Dim(2), 0), DType::Bool);
  return node.map(Select, {isSecond, second, node.map(Sub, {sum, second})});
}

Value bestClasses(Node &node, Value scores) {
  // Where a score is NaN, none is beaten.
  Value isBeaten = node.map(Less, {scores, node.emit().reduce(Reduction::Max, scores, {1})});
  Value candidates =
      node.map(Select, {isBeaten, node.scalar(INT64_MAX), indicesAlong(node, shapeOf(scores), 1)});
  return node.emit().reshape(node.emit().reduce(Reduction::Min, candidates, {1}),
                             shapeOf(scores)[0]);
}

Value classify(Node &node, const Tensor &labels, Value winners, Value scores) {
  node.setOutput(1, finishScores(node, scores));
  return valuesAt(node, node.constant(labels), winners);
}

} // namespace glassine
