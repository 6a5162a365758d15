#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

static float epsilonOf(Node &node) { return node.floatAttr("epsilon", 1e-5F); }

static Value mean(Node &node, Value x, ArrayRef<int64_t> axes) {
  return node.emit().reduce(Reduction::Mean, x, axes);
}

static Value variance(Node &node, Value x, Value mean, ArrayRef<int64_t> axes) {
  Value deviation = node.map(Sub, {x, mean});
  return node.emit().reduce(Reduction::Mean, node.map(Mul, {deviation, deviation}), axes);
}

/// `x * scale + bias`, where `bias` may be null.
static Value scaleAndShift(Node &node, Value x, Value scale, Value bias) {
  Value result = node.map(Mul, {x, scale});
  if (bias)
    result = node.map(Add, {result, bias});
  return node.conform(result, shapeOf(x), "the scale or bias does not broadcast to the input");
}

//===--- By channel -------------------------------------------------------------------------===//

constexpr StringRef notOnePerChannel = "a parameter does not have one element for each channel";

/// The first input, with as many channels as the second has elements.
static Value inputWithChannels(Node &node) {
  Value x = node.input(0), scale = node.input(1);
  check(rankOf(x) >= 2, "the input needs a batch axis and a channel axis");
  check(rankOf(scale) >= 1, notOnePerChannel.data());
  return node.conformAxis(x, 1, node.unify(shapeOf(x)[1], shapeOf(scale)[0], notOnePerChannel),
                          notOnePerChannel);
}

/// An input of one element for each index of the second axis of `x`, ready to broadcast with it.
static Value perChannel(Node &node, size_t index, Value x) {
  Value parameter = node.conform(node.input(index), shapeOf(x)[1], notOnePerChannel);
  return withTrailingAxes(node, node.emit().cast(parameter, dtypeOf(x)), rankOf(x) - 2);
}

static Value importBatchNormalization(Node &node) {
  DType dtype = dtypeOf(node.input(0)), statisticsType = dtypeOf(node.input(3));
  node.widenInputs();
  // A vector is a batch of one channel.
  bool isVector = rankOf(node.input(0)) == 1;
  Value x = isVector ? withTrailingAxes(node, node.input(0), 1) : inputWithChannels(node);
  // Opset 7 can also have parameters for each element of a sample.
  bool isSpatial = node.flagAttr("spatial", true);
  auto parameter = [&](size_t index) {
    return isSpatial ? perChannel(node, index, x)
                     : node.conform(node.emit().cast(node.input(index), dtypeOf(x)),
                                    shapeOf(x).drop_front(), "a parameter is unlike a sample");
  };
  Value scale = parameter(1), bias = parameter(2), center = parameter(3), spread = parameter(4);

  if (node.flagAttr("training_mode")) {
    Axes axes = otherAxes(rankOf(x), 1);
    float momentum = node.floatAttr("momentum", 0.9F);
    auto update = [&](size_t output, Value &running, Value current) {
      if (node.wantsOutput(output)) {
        Value blend = node.map(
            Add, {node.map(Mul, {running, momentum}), node.map(Mul, {current, 1 - momentum})});
        node.setOutput(output,
                       node.emit().cast(node.emit().reshape(blend, shapeOf(x)[1]), statisticsType));
      }
      running = current;
    };
    update(1, center, mean(node, x, axes));
    update(2, spread, variance(node, x, center, axes));
  }

  Value factor = node.map(Div, {scale, node.map(Sqrt, {node.map(Add, {spread, epsilonOf(node)})})});
  Value result = scaleAndShift(node, node.map(Sub, {x, center}), factor, bias);
  return node.emit().cast(isVector ? node.emit().reshape(result, shapeOf(x)[0]) : result, dtype);
}

static Value importInstanceNormalization(Node &node) {
  Value x = inputWithChannels(node);
  check(rankOf(x) >= 3, "the input needs a spatial axis");
  Value scale = perChannel(node, 1, x), bias = perChannel(node, 2, x);
  return scaleAndShift(node, node.emit().norm(x, axisRange(2, rankOf(x)), epsilonOf(node)), scale,
                       bias);
}

/// Before opset 21, the scale and bias are for each group and not for each channel.
static Value importGroupNormalization(Node &node) {
  bool byGroup = node.opset() < 21;
  Value x = byGroup ? node.input(0) : inputWithChannels(node);
  check(rankOf(x) >= 2, "the input needs a batch axis and a channel axis");
  int64_t groups = node.intAttr("num_groups");
  check(groups > 0, "'num_groups' must be positive, not {0}", groups);
  Shape split{shapeOf(x)[0], groups,
              node.quotient(shapeOf(x)[1], groups, "the groups do not divide the channels")};
  llvm::append_range(split, shapeOf(x).drop_front(2));
  Value result = node.emit().norm(node.emit().reshape(x, split), axisRange(2, std::ssize(split)),
                                  epsilonOf(node));
  if (!byGroup)
    result = node.emit().reshape(result, shapeOf(x));
  Value scale = perChannel(node, 1, result), bias = perChannel(node, 2, result);
  return node.emit().reshape(scaleAndShift(node, result, scale, bias), shapeOf(x));
}

//===--- Over axes --------------------------------------------------------------------------===//

static Axes trailingAxes(Node &node, Value x) {
  return axisRange(node.axisAttr("axis", x, /*fallback=*/-1), rankOf(x));
}

/// The result has the scale's element type, which ONNX Runtime lets differ before opset 17.
static Value importLayerNormalization(Node &node) {
  DType dtype = dtypeOf(node.input(1));
  node.widenInputs();
  Value x = node.input(0);
  Axes axes = trailingAxes(node, x);
  if (node.wantsOutput(1) || node.wantsOutput(2)) {
    DType stash = node.dtypeAttr("stash_type");
    Value center = mean(node, x, axes);
    if (node.wantsOutput(1))
      node.setOutput(1, node.emit().cast(center, stash));
    if (node.wantsOutput(2)) {
      Value spread = node.map(Add, {variance(node, x, center, axes), epsilonOf(node)});
      node.setOutput(2, node.emit().cast(node.map(Div, {1, node.map(Sqrt, {spread})}), stash));
    }
  }
  Value normalized = node.emit().cast(node.emit().norm(x, axes, epsilonOf(node)), widened(dtype));
  return node.emit().cast(scaleAndShift(node, normalized, node.input(1), node.optionalInput(2)),
                          dtype);
}

/// The result has the scale's element type.
static Value importRMSNormalization(Node &node) {
  DType dtype = dtypeOf(node.input(1));
  node.widenInputs();
  Value x = node.input(0);
  Value normalized =
      node.emit().norm(x, trailingAxes(node, x), epsilonOf(node), /*centered=*/false);
  return node.emit().cast(
      scaleAndShift(node, node.emit().cast(normalized, widened(dtype)), node.input(1), Value()),
      dtype);
}

static Value importLpNormalization(Node &node) {
  Value x = node.input(0);
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/-1);
  Value norm = lpNorm(node, x, node.intAttr("p", 2),
                      [&](Value terms) { return node.emit().reduce(Reduction::Sum, terms, axis); });
  return node.map(Select, {node.map(Equal, {norm, 0}), 0, node.map(Div, {x, norm})});
}

/// Its epsilon is added to the deviation and not to the variance, so this is no `gl.norm`.
static Value importMeanVarianceNormalization(Node &node) {
  Value x = node.input(0);
  Axes axes = normalizeAxes(node.intsAttr("axes", {0, 2, 3}), rankOf(x));
  if (axes.empty())
    axes = axisRange(0, rankOf(x));
  llvm::sort(axes);
  Value center = mean(node, x, axes);
  Value deviation = node.map(Sqrt, {variance(node, x, center, axes)});
  return node.map(Div, {node.map(Sub, {x, center}),
                        node.map(Add, {deviation, node.floatAttr("epsilon", 1e-9F)})});
}

OpFamily normalizationOps() {
  return {
      {"BatchNormalization", importBatchNormalization},
      {"GroupNormalization", inFloat32<importGroupNormalization>},
      {"InstanceNormalization", inFloat32<importInstanceNormalization>},
      {"LayerNormalization", importLayerNormalization},
      {"LpNormalization", inFloat32<importLpNormalization>},
      {"MeanVarianceNormalization", inFloat32<importMeanVarianceNormalization>},
      {"RMSNormalization", importRMSNormalization},
  };
}

} // namespace glassine
