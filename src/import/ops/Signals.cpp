#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

static Dim readScalar(Node &node, size_t index, StringRef what) {
  return node.values().read(node.scalarInput(index, what)).front();
}

static Dim positive(Node &node, const Dim &dim, StringRef what) {
  std::string reason = format("{0} must be positive", what);
  node.assumptions().require(isAtMost(1, dim), reason);
  return node.extent(dim, reason);
}

/// A Fourier transform along the last axis but one. The last has the real parts, and perhaps the
/// imaginary ones.
static Value fourier(Node &node, Value x, const Dim &length, bool isInverse, bool isOneSided) {
  ArrayRef<Dim> shape = shapeOf(x);
  for (const Condition &condition : {isAtMost(1, shape.back()), isAtMost(shape.back(), 2)})
    node.assumptions().require(condition, "the signal's last axis must have size 1 or 2");
  Dim rows = product(shape.drop_back(2)), parts = isOneSided && isInverse ? 1 : 2;
  Dim bins = isOneSided && !isInverse ? floorDiv(length, 2) + 1 : length;
  Value spectra =
      node.call({"fourier",
                 {node.emit().reshape(x, {rows, shape[shape.size() - 2], shape.back()})},
                 {{dtypeOf(x), {rows, bins, parts}}},
                 {length, isInverse, isOneSided}})
          .front();
  Shape result(shape.drop_back(2));
  result.append({bins, parts});
  return node.emit().reshape(spectra, result);
}

static Value importDFT(Node &node) {
  Value x = node.input(0);
  int64_t rank = rankOf(x);
  int64_t axis = node.opset() < 20 ? node.intAttr("axis", 1) : -2;
  if (node.optionalInput(2))
    axis = node.values().specialize(readScalar(node, 2, "'axis'"), "'axis'");
  axis = normalizeAxis(axis, rank);
  check(axis != rank - 1, "'axis' cannot be the last, which holds the parts of complex numbers");
  bool isInverse = node.flagAttr("inverse"), isOneSided = node.flagAttr("onesided");
  Dim length = node.optionalInput(1)     ? readScalar(node, 1, "'dft_length'")
               : isInverse && isOneSided ? 2 * (shapeOf(x)[axis] - 1)
                                         : shapeOf(x)[axis];
  Axes order = otherAxes(rank, axis);
  order.insert(order.end() - 1, axis);
  Value spectra = fourier(node, node.emit().transpose(x, order),
                          positive(node, length, "the transform's length"), isInverse, isOneSided);
  return node.emit().transpose(spectra, inversePermutation(order));
}

static Value importSTFT(Node &node) {
  Value signal = node.input(0), window = node.optionalInput(2);
  // PyTorch exports a real signal without the last axis.
  if (rankOf(signal) == 2)
    signal = withTrailingAxes(node, signal, 1);
  check(rankOf(signal) == 3, "the signal must be [batch, samples, 1 or 2]");
  check(!window || rankOf(window) == 1, "the window must be a vector");
  Dim samples = shapeOf(signal)[1], length = window ? shapeOf(window)[0] : samples;
  if (node.optionalInput(3)) {
    Dim given = readScalar(node, 3, "'frame_length'");
    if (window)
      node.assumptions().require(isEqual(given, length), "the window's size is not 'frame_length'");
    else
      length = given;
  }
  length = positive(node, length, "a frame's length");
  Dim step = positive(node, readScalar(node, 1, "'frame_step'"), "'frame_step'");
  node.assumptions().require(isAtMost(length, samples), "the signal is shorter than a frame");
  Shape shape{shapeOf(signal)[0], floorDiv(samples - length, max(step, 1)) + 1, length,
              shapeOf(signal)[2]};
  Value starts = node.map(Mul, {indicesAlong(node, shape, 1), node.scalar(step)});
  Value frames = node.emit().gather(signal, node.map(Add, {starts, indicesAlong(node, shape, 2)}),
                                    {0, -1, 3}, shape);
  if (window)
    frames = node.map(Mul, {frames, withTrailingAxes(node, window, 1)});
  return fourier(node, frames, length, /*isInverse=*/false, node.flagAttr("onesided", true));
}

/// Each column is a triangle whose corners are whole bins, evenly spaced on the mel scale.
static Value importMelWeightMatrix(Node &node) {
  auto real = [&](size_t index, StringRef what) {
    return node.emit().cast(node.scalarInput(index, what), DType::F64);
  };
  // The mel scale is this one times a constant, which cancels.
  auto pitchOf = [&](Value hertz) { return node.map(Log1p, {node.map(Div, {hertz, 700})}); };
  Dim bands = node.extent(readScalar(node, 0, "'num_mel_bins'"), "'num_mel_bins' is negative");
  Dim length = node.extent(readScalar(node, 1, "'dft_length'"), "'dft_length' is negative");
  Shape shape{floorDiv(length, 2) + 1, bands};
  auto count = [&](int64_t axis) {
    return node.emit().cast(indicesAlong(node, shape, axis), DType::F64);
  };
  Value low = pitchOf(real(3, "'lower_edge_hertz'")), high = pitchOf(real(4, "'upper_edge_hertz'"));
  Value step =
      node.map(Div, {node.map(Sub, {high, low}), node.map(Add, {real(0, "'num_mel_bins'"), 2})});
  auto corner = [&](double offset) {
    Value pitch = node.map(Add, {node.map(Mul, {node.map(Add, {count(1), offset}), step}), low});
    Value hertz = node.map(Mul, {node.map(Expm1, {pitch}), 700});
    Value scaled = node.map(Mul, {hertz, node.map(Add, {real(1, "'dft_length'"), 1})});
    return node.map(Floor, {node.map(Div, {scaled, real(2, "'sample_rate'")})});
  };
  Value peak = corner(1), distance = node.map(Sub, {count(0), peak});
  Value foot = node.map(Select, {node.map(Less, {distance, 0}), corner(0), corner(2)});
  Value width = node.map(Max, {node.map(Abs, {node.map(Sub, {foot, peak})}), 1});
  Value weights = node.map(Div, {node.map(Sub, {width, node.map(Abs, {distance})}), width});
  return node.emit().cast(node.map(Max, {weights, 0}), node.dtypeAttr("output_datatype"));
}

static Value importDet(Node &node) {
  Value x = node.input(0);
  check(rankOf(x) >= 2, "the input needs at least two axes");
  node.unify(shapeOf(x).back(), shapeOf(x).drop_back().back(), "the matrices must be square");
  Call call{"determinant",
            {node.emit().cast(x, DType::F64)},
            {{DType::F64, Shape(shapeOf(x).drop_back(2))}}};
  return node.emit().cast(node.call(call).front(), dtypeOf(x));
}

OpFamily signalOps() {
  return {
      {"DFT", inFloat32<importDFT>},
      {"Det", importDet},
      {"MelWeightMatrix", importMelWeightMatrix},
      {"STFT", inFloat32<importSTFT>},
  };
}

} // namespace glassine
