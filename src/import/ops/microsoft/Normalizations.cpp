#include "import/ops/layers/Quantization.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

constexpr float defaultEpsilon = 1e-12F;

/// Sets an output, if it is wanted, to one over the root of the mean square of `deviation`.
static void setInverseDeviation(Node &node, size_t output, Value deviation, ArrayRef<int64_t> axes,
                                float epsilon, DType dtype) {
  if (!node.wantsOutput(output))
    return;
  Value variance = node.emit().reduce(Reduction::Mean, node.map(Mul, {deviation, deviation}), axes);
  Value inverse = node.map(Div, {1, node.map(Sqrt, {node.map(Add, {variance, epsilon})})});
  node.setOutput(output, node.emit().cast(inverse, dtype));
}

static Value normalizeLastAxis(Node &node, Value x, Value gamma, Value beta, bool centered) {
  constexpr StringRef reason = "'gamma' needs one element for each along the last axis";
  check(rankOf(gamma) == 1, reason.data());
  int64_t last = rankOf(x) - 1;
  Dim length = node.unify(shapeOf(x)[last], shapeOf(gamma)[0], reason);
  x = node.emit().norm(node.conformAxis(x, last, length, reason), last,
                       node.floatAttr("epsilon", defaultEpsilon), centered);
  return addBias(node, node.map(Mul, {x, node.conform(gamma, length, reason)}), beta);
}

template <bool Centered>
static Value importSkipNormalization(Node &node) {
  DType dtype = dtypeOf(node.input(0));
  node.widenInputs();
  Value x = node.input(0);
  check(rankOf(x) >= 2, "the input must have 2 or 3 axes");
  Value sum = node.conform(node.map(Add, {x, node.input(1)}), shapeOf(x),
                           "'skip' does not broadcast to the input");
  sum = addBias(node, sum, node.optionalInput(Centered ? 4 : 3));
  int64_t last = rankOf(x) - 1;
  Value mean = node.emit().reduce(Reduction::Mean, sum, last);
  if (node.wantsOutput(1))
    node.setOutput(1, Centered ? node.emit().cast(mean, DType::F32)
                               : filled(node, DType::F32, shapeOf(mean), 0));
  setInverseDeviation(node, 2, Centered ? node.map(Sub, {sum, mean}) : sum, last,
                      node.floatAttr("epsilon", defaultEpsilon), DType::F32);
  if (node.wantsOutput(3))
    node.setOutput(3, node.emit().cast(sum, dtype));
  Value beta = Centered ? node.optionalInput(3) : nullptr;
  return node.emit().cast(normalizeLastAxis(node, sum, node.input(2), beta, Centered), dtype);
}

/// `toFloats` gives the floats that some of the elements of the input `index` stand for.
static Value embedAndNormalize(Node &node, Value positions, DType dtype,
                               function_ref<Value(size_t index, Value elements)> toFloats) {
  Value ids = node.input(0), segments = node.optionalInput(1), mask = node.optionalInput(7);
  check(rankOf(ids) == 2, "'input_ids' must be [batch, sequence]");
  check(!segments || node.optionalInput(4), "it has 'segment_ids' but no 'segment_embedding'");
  auto embed = [&](size_t index, Value indices, StringRef what) {
    Value table = node.input(index);
    check(rankOf(table) == 2, "an embedding must be a matrix");
    table = node.conformAxis(table, 1, shapeOf(node.input(2))[1], "the embeddings differ in width");
    requireWithin(node, indices, 0, shapeOf(table)[0] - 1,
                  format("{0} is negative, or beyond the rows of its embedding", what));
    return toFloats(index, pick(node, table, indices));
  };
  Dim length = shapeOf(ids)[1];
  constexpr StringRef reason = "'position_ids' must be [batch or 1, sequence]";
  check(!positions || rankOf(positions) == 2, reason.data());
  positions =
      positions ? node.conformAxis(positions, 1, length, reason) : node.emit().iota(length, 0);
  Value words = embed(2, ids, "a token");
  Value sum = node.conform(node.map(Add, {words, embed(3, positions, "a position")}),
                           shapeOf(words), reason);
  if (node.optionalInput(4)) {
    segments = segments ? node.conform(segments, shapeOf(ids),
                                       "'segment_ids' and 'input_ids' differ in shape")
                        : node.emit().scalar(DType::I32, 0);
    sum = node.map(Add, {sum, embed(4, segments, "a segment")});
  }

  if (node.wantsOutput(1)) {
    mask = mask ? node.conform(mask, shapeOf(ids), "'mask' and 'input_ids' differ in shape")
                : filled(node, DType::I32, shapeOf(ids), 0);
    Value ones = node.emit().cast(node.map(Equal, {mask, 1}), DType::I32);
    node.setOutput(
        1, node.emit().reshape(node.emit().reduce(Reduction::Sum, ones, 1), shapeOf(ids)[0]));
  }
  if (node.wantsOutput(2))
    node.setOutput(2, node.emit().cast(sum, dtype));
  return node.emit().cast(normalizeLastAxis(node, sum, toFloats(5, node.input(5)),
                                            toFloats(6, node.input(6)), /*centered=*/true),
                          dtype);
}

static Value importEmbedLayerNormalization(Node &node) {
  DType dtype = dtypeOf(node.input(2));
  return embedAndNormalize(node, node.optionalInput(8), dtype, [&](size_t, Value elements) {
    return node.emit().cast(elements, widened(dtype));
  });
}

/// Five scales and then five zero points follow the inputs that the float op has.
static Value importQEmbedLayerNormalization(Node &node) {
  return embedAndNormalize(node, nullptr, DType::F32, [&](size_t index, Value elements) {
    Value scale = node.scalarInput(index + 6, "a scale");
    check(scale != nullptr, "'segment_embedding' has no scale");
    return dequantize(node, {elements, scale, node.scalarInput(index + 11, "a zero point")});
  });
}

static Value importSimplifiedLayerNormalization(Node &node) {
  Value x = node.emit().cast(node.input(0), widened(dtypeOf(node.input(0))));
  setInverseDeviation(node, 1, x, axisRange(node.axisAttr("axis", x, /*fallback=*/-1), rankOf(x)),
                      node.floatAttr("epsilon", 1e-5F), node.dtypeAttr("stash_type"));
  return importAs(node, "RMSNormalization", {x, node.input(1)});
}

OpFamily normalizationOps() {
  return {
      {"SimplifiedLayerNormalization", importSimplifiedLayerNormalization},
      {"com.microsoft.EmbedLayerNormalization", importEmbedLayerNormalization},
      {"com.microsoft.QEmbedLayerNormalization", importQEmbedLayerNormalization},
      {"com.microsoft.SkipLayerNormalization", importSkipNormalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", importSkipNormalization<false>},
  };
}

} // namespace glassine::microsoft
