// Ops that ONNX once had as experiments and dropped, and that ONNX Runtime still runs.

#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

static Value importAffine(Node &node) {
  return node.map(
      Add, {node.map(Mul, {node.input(0), node.floatAttr("alpha", 1)}), node.floatAttr("beta")});
}

static Value importScale(Node &node) {
  return node.map(Mul, {node.input(0), node.floatAttr("scale", 1)});
}

static Value importImageScaler(Node &node) {
  check(rankOf(node.input(0)) == 4, "the input needs 4 axes: batch, channels, height and width");
  SmallVector<float> bias = node.floatsAttr("bias");
  if (bias.empty())
    return importScale(node);
  Value scaled = node.conformAxis(importScale(node), 1, std::ssize(bias),
                                  "'bias' needs one value for each channel");
  Value perChannel = node.constant(Tensor::of<float>(std::ssize(bias), bias));
  return node.map(
      Add, {scaled, withTrailingAxes(node, node.emit().cast(perChannel, dtypeOf(scaled)), 2)});
}

Value scaledActivation(Node &node, StringRef op, Value x, float alpha, float beta) {
  Value inner = node.map(Mul, {x, beta});
  return node.map(Mul, {importAs(node, op == "ScaledTanh" ? "Tanh" : "Softplus", inner), alpha});
}

static Value importScaledActivation(Node &node, StringRef op) {
  check(node.hasAttr("alpha") && node.hasAttr("beta"), "it needs 'alpha' and 'beta'");
  return scaledActivation(node, op, node.input(0), node.floatAttr("alpha"), node.floatAttr("beta"));
}

static Value importScaledTanh(Node &node) { return importScaledActivation(node, "ScaledTanh"); }

static Value importParametricSoftplus(Node &node) {
  return importScaledActivation(node, "ParametricSoftplus");
}

/// 'border' is left, top, right and bottom, and 'scale' is the height and width of the result.
static Value importCrop(Node &node) {
  Value x = node.input(0);
  Extents border = node.intsAttr("border"), size = node.intsAttr("scale");
  check(rankOf(x) == 4, "the input needs 4 axes: batch, channels, height and width");
  check(border.size() == 4 && (size.empty() || size.size() == 2),
        "'border' needs 4 values, and 'scale' 2");
  check(*llvm::min_element(border) >= 0, "'border' cannot be negative");
  for (int64_t axis : {2, 3}) {
    constexpr StringRef reason = "'border' and 'scale' do not fit the image";
    Dim start = border[3 - axis], rest = shapeOf(x)[axis] - start;
    Dim count = node.extent(size.empty() ? rest - border[5 - axis] : size[axis - 2], reason);
    node.assumptions().require(isAtMost(count, rest), reason);
    x = sliceAxis(node, x, axis, start, count);
  }
  return x;
}

static Value importDynamicSlice(Node &node) { return importAs(node, "Slice", node.inputs()); }

OpFamily experimentalOps() {
  return {
      {"Affine", inFloat32<importAffine>},
      {"Crop", importCrop},
      {"DynamicSlice", importDynamicSlice},
      {"ImageScaler", inFloat32<importImageScaler>},
      {"ParametricSoftplus", inFloat32<importParametricSoftplus>},
      {"Scale", inFloat32<importScale>},
      {"ScaledTanh", inFloat32<importScaledTanh>},
  };
}

} // namespace glassine::microsoft
