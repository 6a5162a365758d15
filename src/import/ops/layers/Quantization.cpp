#include "import/ops/layers/Quantization.h"

#include "import/ops/Casts.h"
#include "import/ops/Composites.h"
#include "import/ops/Ops.h"
#include "import/ops/layers/Contractions.h"
#include "import/ops/layers/Windows.h"
#include "ir/ScalarFn.h"

namespace glassine {

using enum ScalarFn;

Quantized quantizedInput(Node &node, size_t first) {
  return {node.input(first), node.input(first + 1), node.optionalInput(first + 2)};
}

static Value inFloat32(Node &node, Value x) { return node.emit().cast(x, DType::F32); }

static Value zeroPointOr0(Node &node, Value zero, DType dtype) {
  return zero ? zero : node.emit().scalar(dtype, 0);
}

static Value one(Node &node) { return node.emit().scalar(DType::F32, 1); }

Value dequantize(Node &node, const Quantized &x) {
  Value values = x.values, zero = zeroPointOr0(node, x.zero, dtypeOf(values));
  if (dtypeOf(zero) != dtypeOf(values))
    std::tie(values, zero) = std::pair(inFloat32(node, values), inFloat32(node, zero));
  return node.conform(node.map(Dequantize, {values, inFloat32(node, x.scale), zero}),
                      shapeOf(values), "a scale or a zero point does not broadcast to its tensor");
}

Value quantize(Node &node, Value x, Value scale, Value zero, DType dtype) {
  scale = node.emit().cast(scale, dtypeOf(x));
  if (isInteger(dtype) && dtypeOf(x) == DType::F32)
    return node.map(Quantize, {x, scale, node.emit().cast(zeroPointOr0(node, zero, dtype), dtype)});
  // The quotient is rounded to the precision of `x`.
  Value steps = node.emit().cast(node.map(Div, {x, scale}), widened(dtypeOf(x)));
  if (isInteger(dtype))
    return quantize(node,
                    inFloat32(node, dtypeOf(x) == DType::F64 ? node.map(Round, {steps}) : steps),
                    one(node), zero, dtype);
  if (zero)
    steps = node.map(Add, {steps, node.emit().cast(zero, dtypeOf(steps))});
  return castToSmallFloat(node, steps, dtype);
}

Value quantizeResult(Node &node, Value x, size_t first, DType dtype) {
  return quantize(node, x, node.scalarInput(first, "the result's scale"),
                  node.scalarInput(first + 1, "the result's zero point"), dtype);
}

Quantized quantizeByRange(Node &node, Value x) {
  auto bound = [&](Reduction kind, ScalarFn withZero) {
    Value extreme = rankOf(x) == 0 ? x : node.emit().reduce(kind, x, axisRange(0, rankOf(x)));
    return node.map(withZero, {node.emit().reshape(extreme, {}), 0.0});
  };
  Value low = bound(Reduction::Min, Min), high = bound(Reduction::Max, Max);
  Value scale = node.map(Div, {node.map(Sub, {high, low}), UINT8_MAX});
  // An input of zeros has no range, and ONNX gives it a scale of 1.
  scale = node.map(Select, {node.map(Equal, {low, high}), 1, scale});
  Value zero = quantize(node, node.map(Neg, {low}), scale, {}, DType::U8);
  return {quantize(node, x, scale, zero, DType::U8), scale, zero};
}

//===--- Granularity ------------------------------------------------------------------------===//

/// Whether a scale or a zero point is for a whole tensor.
static bool isSingle(Node &node, Value parameter, StringRef what) {
  return rankOf(parameter) <= 1 &&
         node.assumptions().decide(isEqual(product(shapeOf(parameter)), 1), /*likely=*/false,
                                   format("compiled for one granularity of {0}", what));
}

/// A parameter for all of a tensor of `shape` or for each index of one axis, ready to broadcast.
static Value spreadAlong(Node &node, Value parameter, ArrayRef<Dim> shape, int64_t axis,
                         StringRef what) {
  if (!parameter || isSingle(node, parameter, what))
    return parameter ? node.emit().reshape(parameter, {}) : parameter;
  axis = normalizeAxis(axis, std::ssize(shape));
  parameter =
      node.conform(parameter, shape[axis],
                   format("{0} needs one element, or one for each along axis {1}", what, axis));
  return withTrailingAxes(node, parameter, std::ssize(shape) - axis - 1);
}

Value spreadOverBlocks(Node &node, Value parameter, ArrayRef<Dim> shape, int64_t axis,
                       int64_t blockSize, StringRef what) {
  Shape blocks(shape);
  blocks[axis] = ceilDiv(blocks[axis], blockSize);
  parameter = node.conform(parameter, blocks, format("{0} needs one element for each block", what));
  Axes axes = axisRange(0, std::ssize(shape));
  axes[axis] = -1;
  Value block = node.map(Div, {indicesAlong(node, shape, axis), node.scalar(blockSize)});
  return node.emit().gather(parameter, block, axes, shape);
}

//===--- Quantising and dequantising --------------------------------------------------------===//

/// The node's first three inputs, with the parameters spread as its attributes say.
static Quantized spreadInputs(Node &node) {
  Quantized x = quantizedInput(node, 0);
  int64_t blockSize = node.intAttr("block_size");
  check(blockSize >= 0, "'block_size' cannot be negative");
  auto spread = [&](Value parameter, StringRef what) {
    if (blockSize == 0 || !parameter || isSingle(node, parameter, what))
      return spreadAlong(node, parameter, shapeOf(x.values), node.intAttr("axis", 1), what);
    return spreadOverBlocks(node, parameter, shapeOf(x.values),
                            node.axisAttr("axis", x.values, /*fallback=*/1), blockSize, what);
  };
  return {x.values, spread(x.scale, "the scale"), spread(x.zero, "the zero point")};
}

/// An attribute that names a type, where 0 means that it is not set.
static DType optionalDType(Node &node, StringRef name, DType fallback) {
  return node.intAttr(name) == 0 ? fallback : node.dtypeAttr(name);
}

static void checkWideFloat(DType dtype, StringRef name) {
  check(isFloat(dtype) && byteWidth(dtype) > 1, "'{0}' must be a float of 16 bits or more, not {1}",
        name, nameOf(dtype));
}

static Value importQuantizeLinear(Node &node) {
  auto [x, scale, zero] = spreadInputs(node);
  DType dtype = optionalDType(node, "output_dtype", zero ? dtypeOf(zero) : DType::U8);
  check(!zero || dtypeOf(zero) == dtype, "'output_dtype' is not the type of the zero point");
  check(isInteger(dtype) ? byteWidth(dtype) <= 2
                         : isFloat(dtype) && byteWidth(dtype) == 1 && dtype != DType::F8E8M0,
        "it cannot quantise to {0}", nameOf(dtype));
  DType ofScale = dtypeOf(scale) == DType::F8E8M0 ? DType::F32 : dtypeOf(scale);
  DType precision = optionalDType(node, "precision", isFloat(ofScale) ? ofScale : DType::F64);
  checkWideFloat(precision, "precision");
  return quantize(node, node.emit().cast(x, precision), scale, zero, dtype);
}

static Value importDequantizeLinear(Node &node) {
  DType dtype = optionalDType(node, "output_dtype", dtypeOf(node.input(1)));
  checkWideFloat(dtype, "output_dtype");
  return node.emit().cast(dequantize(node, spreadInputs(node)), dtype);
}

static Value importDynamicQuantizeLinear(Node &node) {
  Quantized y = quantizeByRange(node, node.input(0));
  node.setOutput(1, y.scale);
  node.setOutput(2, y.zero);
  return y.values;
}

//===--- Products ---------------------------------------------------------------------------===//

/// A parameter of a matrix, ready to broadcast with it. A vector runs along `axis`.
static Value spreadOverMatrix(Node &node, Value parameter, Value matrix, int64_t axis,
                              StringRef what) {
  if (parameter && rankOf(parameter) > 1)
    return parameter;
  if (parameter && rankOf(matrix) == 1) {
    node.assumptions().require(isEqual(product(shapeOf(parameter)), 1),
                               format("{0} must have one element", what));
    return node.emit().reshape(parameter, {});
  }
  return spreadAlong(node, parameter, shapeOf(matrix), axis, what);
}

/// The product without the scales.
static Value sumProducts(Node &node, const Quantized &a, const Quantized &b) {
  Value rows = spreadOverMatrix(node, a.zero, a.values, -2, "the first zero point");
  Value columns = spreadOverMatrix(node, b.zero, b.values, -1, "the second zero point");
  if (!isByte(dtypeOf(a.values)) || !isByte(dtypeOf(b.values)))
    return multiply(node, dequantize(node, {a.values, one(node), rows}),
                    dequantize(node, {b.values, one(node), columns}));
  return multiply(node, a.values, b.values,
                  {zeroPointOr0(node, rows, dtypeOf(a.values)),
                   zeroPointOr0(node, columns, dtypeOf(b.values))});
}

/// What `sumProducts` leaves out.
static Value scaleOfProduct(Node &node, const Quantized &a, const Quantized &b) {
  Value rows = spreadOverMatrix(node, a.scale, a.values, -2, "the first scale");
  Value columns = spreadOverMatrix(node, b.scale, b.values, -1, "the second scale");
  Value scale = node.map(Mul, {inFloat32(node, rows), inFloat32(node, columns)});
  // A product with a vector loses that side's axis.
  Shape shape(shapeOf(scale));
  int64_t lost = rankOf(b.values) == 1 ? 1 : rankOf(a.values) == 1 ? 2 : 0;
  if (lost > 0 && std::ssize(shape) >= lost) {
    node.assumptions().require(isEqual(*(shape.end() - lost), 1), "a scale varies along the sum");
    shape.erase(shape.end() - lost);
  }
  return node.emit().reshape(scale, shape);
}

static Value scaled(Node &node, Value sums, Value scale) {
  return node.conform(node.map(Mul, {inFloat32(node, sums), scale}), shapeOf(sums),
                      "a scale does not broadcast to the result");
}

Value quantizedProduct(Node &node, const Quantized &a, const Quantized &b, Value addend) {
  Value sums = sumProducts(node, a, b);
  if (addend)
    sums = node.conform(node.map(Add, {sums, addend}), shapeOf(sums),
                        "C does not broadcast to the product");
  return scaled(node, sums, scaleOfProduct(node, a, b));
}

/// For QLinearMatMul and QLinearConv. The three scales become one factor first.
static Value requantize(Node &node, Value sums, Value scale) {
  Value factor = node.map(Div, {scale, inFloat32(node, node.scalarInput(6, "the result's scale"))});
  Value zero = node.scalarInput(7, "the result's zero point");
  return quantize(node, scaled(node, sums, factor), one(node), zero, dtypeOf(zero));
}

static Value importMatMulInteger(Node &node) {
  return sumProducts(node, {.values = node.input(0), .zero = node.optionalInput(2)},
                     {.values = node.input(1), .zero = node.optionalInput(3)});
}

static Value importQLinearMatMul(Node &node) {
  Quantized a = quantizedInput(node, 0), b = quantizedInput(node, 3);
  Value sums = sumProducts(node, a, b);
  return requantize(node, sums, scaleOfProduct(node, a, b));
}

//===--- Convolutions -----------------------------------------------------------------------===//

static Value convolveIntegers(Node &node, Value input, Value zero, const Quantized &filters,
                              Value bias) {
  Node plain = node.withInputs({input, filters.values});
  auto [x, weights, groups, window] = readConvolution(plain);
  Value perChannel =
      spreadAlong(node, filters.zero, shapeOf(weights).drop_back(), 0, "the weights' zero point");
  Value sums = node.emit().conv(
      x, weights, window.attr(node), groups,
      {zeroPointOr0(node, zero, dtypeOf(x)), zeroPointOr0(node, perChannel, dtypeOf(weights))});
  return addChannelBias(node, sums, bias);
}

static Value importConvInteger(Node &node) {
  return convolveIntegers(node, node.input(0), node.scalarInput(2, "the input's zero point"),
                          {.values = node.input(1), .zero = node.optionalInput(3)}, nullptr);
}

static Value importQLinearConv(Node &node) {
  Quantized weights = quantizedInput(node, 3);
  Value sums = convolveIntegers(node, node.input(0), node.scalarInput(2, "the input's zero point"),
                                weights, node.optionalInput(8));
  Value perChannel = spreadAlong(node, weights.scale, shapeOf(sums), 1, "the weights' scale");
  return requantize(node, sums,
                    node.map(Mul, {node.scalarInput(1, "the input's scale"), perChannel}));
}

OpFamily quantizationOps() {
  return {
      {"ConvInteger", importConvInteger},
      {"DequantizeLinear", importDequantizeLinear},
      {"DynamicQuantizeLinear", importDynamicQuantizeLinear},
      {"MatMulInteger", importMatMulInteger},
      {"QLinearConv", importQLinearConv},
      {"QLinearMatMul", importQLinearMatMul},
      {"QuantizeLinear", importQuantizeLinear},
      {"com.microsoft.DequantizeLinear", importDequantizeLinear},
      {"com.microsoft.QuantizeLinear", importQuantizeLinear},
  };
}

} // namespace glassine
