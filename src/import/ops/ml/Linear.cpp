// Linear models and support vector machines.

#include "import/ops/Ops.h"
#include "import/ops/Tables.h"
#include "import/ops/ml/Scores.h"

namespace glassine {

using enum ScalarFn;

static int64_t countOf(Node &node, StringRef name) { return std::ssize(node.floatsAttr(name)); }

/// The dot products of each row of `x` with each of the `count` vectors in an attribute.
static Value multiplyBy(Node &node, Value x, StringRef name, int64_t count) {
  int64_t total = countOf(node, name);
  check(count > 0 && total > 0 && total % count == 0,
        "the {0} values of '{1}' do not make {2} vectors", total, name, count);
  x = node.conformAxis(x, 1, total / count, format("the model takes {0} features", total / count));
  Value vectors =
      node.emit().reshape(readNumbers(node, name, total, dtypeOf(x)), {count, total / count});
  return node.emit().matMul(x, node.emit().transpose(vectors, {1, 0}));
}

static Value linearScores(Node &node, int64_t count) {
  Value x = readFeatures(node);
  DType dtype = dtypeOf(x) == DType::F64 ? DType::F64 : DType::F32;
  Value scores = multiplyBy(node, node.emit().cast(x, dtype), "coefficients", count);
  if (countOf(node, "intercepts") == 0)
    return scores;
  return node.map(Add, {scores, readNumbers(node, "intercepts", count, dtype)});
}

static Value importLinearRegressor(Node &node) {
  return finishScores(node, linearScores(node, node.intAttr("targets", 1)));
}

static Value importLinearClassifier(Node &node) {
  Tensor labels = readStringsOrIntegers(node, "classlabels_strings", "classlabels_ints");
  bool hasOneScore =
      labels.size() == 2 && (countOf(node, "intercepts") == 1 ||
                             shapeOf(readFeatures(node))[1] == countOf(node, "coefficients"));
  Value scores = hasOneScore ? scoreBothClasses(node, linearScores(node, 1), 0)
                             : linearScores(node, labels.size());
  return classify(node, labels, bestClasses(node, scores), scores);
}

//===--- Support vector machines ------------------------------------------------------------===//
// All in float64, which lets a squared distance be a difference of squares, and so a contraction.

static Value wideFeatures(Node &node) { return node.emit().cast(readFeatures(node), DType::F64); }

/// The kernel function of each row and each of `count` support vectors.
static Value applyKernel(Node &node, int64_t count) {
  Value x = wideFeatures(node), dots = multiplyBy(node, x, "support_vectors", count);
  SmallVector<float> parameters = node.floatsAttr("kernel_params");
  check(parameters.empty() || parameters.size() == 3, "'kernel_params' must have 3 values, not {0}",
        parameters.size());
  parameters.resize(3);
  double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  StringRef kind = node.choiceAttr("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "LINEAR")
    return dots;
  if (kind != "RBF") {
    Value affine = node.map(Add, {node.map(Mul, {dots, gamma}), offset});
    return kind == "POLY" ? node.map(Pow, {affine, degree}) : node.map(Tanh, {affine});
  }
  SmallVector<float> vectors = node.floatsAttr("support_vectors");
  std::vector<double> squares(count);
  for (auto [i, element] : llvm::enumerate(vectors))
    squares[i / (vectors.size() / count)] += static_cast<double>(element) * element;
  Value both = node.map(Add, {node.emit().reduce(Reduction::Sum, node.map(Mul, {x, x}), {1}),
                              node.constant(vectorOf<double>(squares))});
  Value distance = node.map(Max, {node.map(Sub, {both, node.map(Mul, {dots, 2})}), 0});
  return node.map(Exp, {node.map(Mul, {distance, -gamma})});
}

static double readFirstBias(Node &node) {
  check(countOf(node, "rho") > 0, "'rho' is missing");
  return node.floatsAttr("rho").front();
}

static Value importSVMRegressor(Node &node) {
  int64_t count = node.intAttr("n_supports");
  check(count == 0 || count == countOf(node, "coefficients"),
        "'coefficients' must have {0} values, not {1}", count, countOf(node, "coefficients"));
  Value x = count > 0 ? applyKernel(node, count) : wideFeatures(node);
  Value scores = node.map(Add, {multiplyBy(node, x, "coefficients", 1), readFirstBias(node)});
  if (node.flagAttr("one_class"))
    scores = node.map(Select, {node.map(Less, {0, scores}), node.emit().scalar(DType::F64, 1), -1});
  return finishScores(node, scores);
}

/// Platt's sigmoid gives the chances within each pair, from which those of the classes follow.
static Value probabilitiesOf(Node &node, Value decisions, int64_t classes) {
  constexpr double leastChance = 1e-7;
  int64_t pairs = shapeOf(decisions)[1].constantTerm();
  Value odds =
      node.map(Add, {node.map(Mul, {decisions, readNumbers(node, "prob_a", pairs, DType::F64)}),
                     readNumbers(node, "prob_b", pairs, DType::F64)});
  Value chances = node.map(Sigmoid, {node.map(Neg, {odds})});
  chances = node.map(Min, {node.map(Max, {chances, leastChance}), 1 - leastChance});
  return node
      .call({"svm_couple", {chances}, {{DType::F64, {shapeOf(decisions)[0], classes}}}, {classes}})
      .front();
}

static Value importSVMClassifier(Node &node) {
  Tensor labels = readStringsOrIntegers(node, "classlabels_strings", "classlabels_ints");
  int64_t classes = labels.size(), pairs = classes * (classes - 1) / 2;
  Extents starts{0};
  for (int64_t count : node.intsAttr("vectors_per_class")) {
    check(count >= 0 && count <= INT32_MAX, "'vectors_per_class' cannot have {0}", count);
    starts.push_back(starts.back() + count);
  }
  int64_t vectors = starts.back();
  if (vectors == 0) {
    Value scores = node.map(
        Add, {multiplyBy(node, wideFeatures(node), "coefficients", classes), readFirstBias(node)});
    return classify(node, labels, bestClasses(node, scores), scores);
  }
  check(classes >= 2 && std::ssize(starts) == classes + 1,
        "'vectors_per_class' must have a value for each of at least two classes");
  Value kernels = applyKernel(node, vectors);
  Dim rows = shapeOf(kernels)[0];
  SmallVector<Value> decided = node.call(
      {"svm_decide",
       {kernels, readNumbers(node, "coefficients", (classes - 1) * vectors, DType::F64),
        readNumbers(node, "rho", pairs, DType::F64), node.constant(vectorOf<int64_t>(starts))},
       {{DType::F64, {rows, pairs}}, {DType::I64, {rows}}}});
  Value scores = decided[0];
  if (countOf(node, "prob_a") > 0)
    scores = probabilitiesOf(node, scores, classes);
  else if (classes == 2)
    scores = scoreBothClasses(node, scores, 0);
  return classify(node, labels, decided[1], scores);
}

OpFamily linearModelOps() {
  return {
      {"ai.onnx.ml.LinearClassifier", importLinearClassifier},
      {"ai.onnx.ml.LinearRegressor", importLinearRegressor},
      {"ai.onnx.ml.SVMClassifier", importSVMClassifier},
      {"ai.onnx.ml.SVMRegressor", importSVMRegressor},
  };
}

} // namespace glassine
