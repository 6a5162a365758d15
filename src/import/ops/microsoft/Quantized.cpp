// What ONNX Runtime's quantiser writes for the ops that ONNX has no 8-bit form of.

#include "import/ops/Quantization.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

/// The input `first`, by the one scale and zero point that follow it.
static Value dequantizeInput(Node &node, size_t first) {
  return dequantize(node, {node.input(first), node.scalarInput(first + 1, "a scale"),
                           node.scalarInput(first + 2, "a zero point")});
}

/// For an op of one operand, which `Compute` gets in float32.
template <Value (*Compute)(Node &, Value)>
static Value importUnary(Node &node) {
  return quantizeResult(node, Compute(node, dequantizeInput(node, 0)), 3, dtypeOf(node.input(0)));
}

static Value sigmoid(Node &node, Value x) { return node.map(Sigmoid, {x}); }

static Value leakyRelu(Node &node, Value x) { return importAs(node, "LeakyRelu", x); }

static Value softmax(Node &node, Value x) {
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/-1);
  return node.emit().softmax(x, axisRange(axis, node.intAttr("opset") < 13 ? rankOf(x) : axis + 1));
}

static Value pool(Node &node, StringRef op, Value x) {
  Axes order = axisRange(0, rankOf(x));
  if (node.flagAttr("channels_last") && rankOf(x) > 2)
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return node.emit().transpose(importAs(node, op, node.emit().transpose(x, order)),
                               inversePermutation(order));
}

static Value averagePool(Node &node, Value x) { return pool(node, "AveragePool", x); }

static Value globalAveragePool(Node &node, Value x) { return pool(node, "GlobalAveragePool", x); }

template <ScalarFn Fn>
static Value importBinary(Node &node) {
  Value result = node.map(Fn, {dequantizeInput(node, 0), dequantizeInput(node, 3)});
  return quantizeResult(node, result, 6, dtypeOf(node.input(0)));
}

static Value importQLinearWhere(Node &node) {
  Value result =
      node.map(Select, {node.input(0), dequantizeInput(node, 1), dequantizeInput(node, 4)});
  return quantizeResult(node, result, 7, dtypeOf(node.input(1)));
}

static Value importQLinearConcat(Node &node) {
  check(node.inputs().size() % 3 == 2, "each operand needs a scale and a zero point");
  SmallVector<Value> parts;
  for (size_t first = 2; first < node.inputs().size(); first += 3)
    parts.push_back(quantizeResult(node, dequantizeInput(node, first), 0, dtypeOf(node.input(1))));
  return concatenate(node, parts, node.axisAttr("axis", parts.front(), /*fallback=*/0));
}

//===--- Products ---------------------------------------------------------------------------===//

static Value importQGemm(Node &node) {
  auto matrix = [&](size_t first, StringRef transposed) {
    Quantized x = quantizedInput(node, first);
    check(rankOf(x.values) == 2, "A and B must be matrices");
    if (node.flagAttr(transposed))
      x.values = node.emit().transpose(x.values, {1, 0});
    return x;
  };
  Quantized a = matrix(0, "transA"), b = matrix(3, "transB");
  a.scale = node.map(Mul, {a.scale, node.floatAttr("alpha", 1)});
  Value result = quantizedProduct(node, a, b, node.optionalInput(6)), zero = node.optionalInput(8);
  check(!node.optionalInput(7) == !zero, "it needs both 'y_scale' and 'y_zero_point', or neither");
  return zero ? quantizeResult(node, result, 7, dtypeOf(zero)) : result;
}

static Value importDynamicQuantizeMatMul(Node &node) {
  Value product =
      quantizedProduct(node, quantizeByRange(node, node.input(0)), quantizedInput(node, 1));
  return addBias(node, product, node.optionalInput(4));
}

static Value importMatMulIntegerToFloat(Node &node) {
  Value product = quantizedProduct(node, {node.input(0), node.input(2), node.optionalInput(4)},
                                   {node.input(1), node.input(3), node.optionalInput(5)});
  return node.emit().cast(addBias(node, product, node.optionalInput(6)), dtypeOf(node.input(2)));
}

OpFamily quantizedOps() {
  return {
      {"com.microsoft.DynamicQuantizeMatMul", importDynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat", importMatMulIntegerToFloat},
      {"com.microsoft.QGemm", importQGemm},
      {"com.microsoft.QLinearAdd", importBinary<Add>},
      {"com.microsoft.QLinearAveragePool", importUnary<averagePool>},
      {"com.microsoft.QLinearConcat", importQLinearConcat},
      {"com.microsoft.QLinearGlobalAveragePool", importUnary<globalAveragePool>},
      {"com.microsoft.QLinearLeakyRelu", importUnary<leakyRelu>},
      {"com.microsoft.QLinearMul", importBinary<Mul>},
      {"com.microsoft.QLinearSigmoid", importUnary<sigmoid>},
      {"com.microsoft.QLinearSoftmax", importUnary<softmax>},
      {"com.microsoft.QLinearWhere", importQLinearWhere},
  };
}

} // namespace glassine::microsoft
