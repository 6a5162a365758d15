// ONNX Runtime's ops that each stand for a few neighbouring float ops.

#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

template <ScalarFn Fn>
static Value importGelu(Node &node) {
  return node.map(Fn, {addBias(node, node.input(0), node.optionalInput(1))});
}

static Value importQuickGelu(Node &node) {
  Value x = node.input(0);
  return node.map(Mul,
                  {x, node.map(Sigmoid, {node.map(Mul, {x, node.floatAttr("alpha", 1.702F)})})});
}

static Value importFusedMatMul(Node &node) {
  auto operand = [&](size_t index, StringRef transposed, StringRef batchTransposed) {
    Value x = node.input(index);
    Axes order = axisRange(0, rankOf(x));
    if (node.flagAttr(batchTransposed)) {
      check(rankOf(x) >= 3, "'{0}' needs an operand with a batch axis", batchTransposed);
      // The rows lie before the batch axes.
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    }
    if (node.flagAttr(transposed) && rankOf(x) >= 2)
      std::iter_swap(order.end() - 2, order.end() - 1);
    return node.emit().transpose(x, order);
  };
  Value product = importAs(
      node, "MatMul", {operand(0, "transA", "transBatchA"), operand(1, "transB", "transBatchB")});
  float alpha = node.floatAttr("alpha", 1);
  return alpha == 1 ? product : node.map(Mul, {product, alpha});
}

/// Applies the op that the attribute 'activation' names, with `parameters` in that op's order.
static Value activate(Node &node, Value x, ArrayRef<float> parameters) {
  if (node.stringAttr("activation").empty())
    return x;
  StringRef op =
      node.choiceAttr("activation", {"Relu", "Sigmoid", "Softplus", "Softsign", "Tanh", "HardSwish",
                                     "Clip", "ParametricSoftplus", "ScaledTanh", "Elu",
                                     "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu"});
  auto parameter = [&](size_t index) {
    check(index < parameters.size(), "the activation {0} lacks a parameter", op);
    return parameters[index];
  };
  auto clip = [&](Value y, float low, float high) {
    return node.map(Min, {node.map(Max, {y, low}), high});
  };
  auto leak = [&](Value y) {
    return node.map(Select, {node.map(Less, {x, 0}), node.map(Mul, {y, parameter(0)}), x});
  };
  if (op == "Clip")
    return clip(x, parameter(0), parameter(1));
  if (op == "HardSigmoid")
    return clip(node.map(Add, {node.map(Mul, {x, parameter(0)}), parameter(1)}), 0, 1);
  if (op == "LeakyRelu")
    return leak(x);
  if (op == "Elu" || op == "Selu")
    return node.map(Mul, {leak(node.map(Expm1, {x})), op == "Selu" ? parameter(1) : 1});
  if (op == "ParametricSoftplus" || op == "ScaledTanh")
    return scaledActivation(node, op, x, parameter(0), parameter(1));
  if (op == "ThresholdedRelu")
    return node.map(Select, {node.map(Less, {parameter(0), x}), x, 0});
  return importAs(node, op, x);
}

static Value importFusedConv(Node &node) {
  Value result = importAs(node, "Conv", {node.input(0), node.input(1), node.optionalInput(2)});
  if (Value residual = node.optionalInput(3))
    result = node.map(Add, {result, node.conform(residual, shapeOf(result),
                                                 "'Z' differs from the result in shape")});
  return activate(node, result, node.floatsAttr("activation_params"));
}

static Value importFusedGemm(Node &node) {
  SmallVector<float> parameters;
  for (StringRef name : {"activation_alpha", "activation_beta", "activation_gamma"})
    if (node.hasAttr(name))
      parameters.push_back(node.floatAttr(name));
  return activate(node, importAs(node, "Gemm", node.inputs()), parameters);
}

static Value importCDist(Node &node) {
  Value a = node.input(0), b = node.input(1);
  check(rankOf(a) == 2 && rankOf(b) == 2, "both inputs must be matrices");
  Dim rows = shapeOf(a)[0], length = shapeOf(a)[1];
  b = node.conformAxis(b, 1, length, "the rows of the inputs differ in length");
  Value difference = node.map(Sub, {node.emit().reshape(a, {rows, 1, length}), b});
  Value sum = node.emit().reduce(Reduction::Sum, node.map(Mul, {difference, difference}), {2});
  if (node.choiceAttr("metric", {"sqeuclidean", "euclidean"}) == "euclidean")
    sum = node.map(Sqrt, {sum});
  return node.emit().reshape(sum, {rows, shapeOf(b)[0]});
}

OpFamily fusedOps() {
  return {
      {"com.microsoft.BiasGelu", inFloat32<importGelu<Gelu>>},
      {"com.microsoft.CDist", inFloat32<importCDist>},
      {"com.microsoft.FastGelu", inFloat32<importGelu<GeluTanh>>},
      {"com.microsoft.FusedConv", inFloat32<importFusedConv>},
      {"com.microsoft.FusedGemm", inFloat32<importFusedGemm>},
      {"com.microsoft.FusedMatMul", inFloat32<importFusedMatMul>},
      {"com.microsoft.Gelu", importGelu<Gelu>},
      {"com.microsoft.QuickGelu", inFloat32<importQuickGelu>},
      {"com.microsoft.TransposeMatMul", inFloat32<importFusedMatMul>},
  };
}

} // namespace glassine::microsoft
