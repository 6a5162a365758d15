// What ONNX Runtime's quantiser writes for the ops that ONNX has no 8-bit form of.

#include "import/ops/layers/Quantization.h"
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

/// Does `compute` with the channels on the second axis.
static Value inLayout(Node &node, Value x, bool isChannelsLast,
                      function_ref<Value(Value)> compute) {
  Axes order = axisRange(0, rankOf(x));
  if (isChannelsLast && rankOf(x) > 2)
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return node.emit().transpose(compute(node.emit().transpose(x, order)), inversePermutation(order));
}

static Value pool(Node &node, StringRef op, Value x) {
  return inLayout(node, x, node.flagAttr("channels_last"),
                  [&](Value image) { return importAs(node, op, image); });
}

static Value averagePool(Node &node, Value x) { return pool(node, "AveragePool", x); }

static Value globalAveragePool(Node &node, Value x) { return pool(node, "GlobalAveragePool", x); }

static Value importNhwcMaxPool(Node &node) {
  return inLayout(node, node.input(0), /*isChannelsLast=*/true,
                  [&](Value image) { return importAs(node, "MaxPool", image); });
}

static Value importQLinearConv(Node &node) {
  return inLayout(node, node.input(0), node.flagAttr("channels_last"), [&](Value image) {
    SmallVector<Value> inputs(node.inputs());
    inputs.front() = image;
    return importAs(node, "QLinearConv", inputs);
  });
}

static Value importQLinearSoftmax(Node &node) {
  Value x = dequantizeInput(node, 0);
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/-1);
  Value shares =
      node.emit().softmax(x, axisRange(axis, node.intAttr("opset") < 13 ? rankOf(x) : axis + 1));
  // ONNX Runtime divides 1 into a whole number of steps, which is 254 for a scale of 1 / 255.
  Value steps = node.map(Floor, {node.map(Div, {1, node.scalarInput(3, "the result's scale")})});
  return quantize(node, node.map(Mul, {shares, steps}), node.emit().scalar(DType::F32, 1),
                  node.scalarInput(4, "the result's zero point"), dtypeOf(node.input(0)));
}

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
  DType dtype = dtypeOf(node.input(1));
  for (size_t first = 2; first < node.inputs().size(); first += 3) {
    check(dtypeOf(node.input(first)) == dtype && dtypeOf(node.input(first + 2)) == dtype &&
              dtypeOf(node.input(first + 1)) == DType::F32,
          "each operand and its zero point must be {0}, and its scale float32", nameOf(dtype));
    parts.push_back(quantizeResult(node, dequantizeInput(node, first), 0, dtype));
  }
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

/// The optimiser also fuses a bias that has axes of 1 before its own.
static Value addRowBias(Node &node, Value x, Value bias) {
  if (bias && rankOf(bias) > 1) {
    node.assumptions().require(isEqual(product(shapeOf(bias).drop_back()), 1),
                               "the bias must be one row");
    bias = node.emit().reshape(bias, shapeOf(bias).back());
  }
  return addBias(node, x, bias);
}

static Value importDynamicQuantizeMatMul(Node &node) {
  Value product =
      quantizedProduct(node, quantizeByRange(node, node.input(0)), quantizedInput(node, 1));
  return addRowBias(node, product, node.optionalInput(4));
}

static Value importMatMulIntegerToFloat(Node &node) {
  // The two scales are the operands of a Mul that was fused, in either order. So each broadcasts
  // with the result, and a vector runs along the columns.
  Value first = node.input(2);
  if (rankOf(first) == 1)
    first = node.emit().reshape(first, {1, shapeOf(first)[0]});
  Value product = quantizedProduct(node, {node.input(0), first, node.optionalInput(4)},
                                   {node.input(1), node.input(3), node.optionalInput(5)});
  return node.emit().cast(addRowBias(node, product, node.optionalInput(6)), dtypeOf(node.input(2)));
}

static Value importMatMulInteger16(Node &node) {
  bool isUnsigned = dtypeOf(node.input(0)) == DType::U16 && dtypeOf(node.input(1)) == DType::U16;
  DType sums = isUnsigned ? DType::U32 : DType::I32;
  return importAs(node, "MatMul",
                  {node.emit().cast(node.input(0), sums), node.emit().cast(node.input(1), sums)});
}

OpFamily quantizedOps() {
  return {
      {"com.microsoft.DynamicQuantizeMatMul", importDynamicQuantizeMatMul},
      {"com.microsoft.MatMulInteger16", importMatMulInteger16},
      {"com.microsoft.MatMulIntegerToFloat", importMatMulIntegerToFloat},
      {"com.microsoft.NhwcMaxPool", importNhwcMaxPool},
      {"com.microsoft.QGemm", importQGemm},
      {"com.microsoft.QLinearAdd", importBinary<Add>},
      {"com.microsoft.QLinearAveragePool", importUnary<averagePool>},
      {"com.microsoft.QLinearConcat", importQLinearConcat},
      {"com.microsoft.QLinearConv", importQLinearConv},
      {"com.microsoft.QLinearGlobalAveragePool", importUnary<globalAveragePool>},
      {"com.microsoft.QLinearLeakyRelu", importUnary<leakyRelu>},
      {"com.microsoft.QLinearMul", importBinary<Mul>},
      {"com.microsoft.QLinearSigmoid", importUnary<sigmoid>},
      {"com.microsoft.QLinearSoftmax", importQLinearSoftmax},
      {"com.microsoft.QLinearWhere", importQLinearWhere},
  };
}

} // namespace glassine::microsoft
