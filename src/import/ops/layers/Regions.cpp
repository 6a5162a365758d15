#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

/// Calls one of the routines that pool regions, whose integers start with the numbers of bins.
static Value poolRegions(Node &node, StringRef routine, Value corners, Value images,
                         const Shape &integers) {
  Value x = node.input(0);
  check(rankOf(x) == 4, "the input must have four axes");
  check(integers[0].constantTerm() > 0 && integers[1].constantTerm() > 0,
        "the output's height and width must be positive");
  Shape shape{shapeOf(corners)[0], integers[0], integers[1], shapeOf(x)[1]};
  Value pooled = node.call({routine,
                            {node.emit().transpose(x, {0, 2, 3, 1}), corners, images},
                            {{dtypeOf(x), shape}},
                            integers})
                     .front();
  return node.emit().transpose(pooled, {0, 3, 1, 2});
}

static Value readRegions(Node &node, int64_t columns) {
  check(rankOf(node.input(1)) == 2, "the regions must be a matrix");
  return node.conformAxis(node.input(1), 1, columns,
                          format("a region must have {0} numbers", columns));
}

static Value importRoiAlign(Node &node) {
  constexpr int64_t maxSamplingRatio = 4096;
  Value corners = node.map(Mul, {readRegions(node, 4), node.floatAttr("spatial_scale", 1)});
  Value images =
      node.conform(node.input(2), shapeOf(corners)[0], "each region needs one batch index");
  bool isShifted =
      node.opset() >= 16 && node.choiceAttr("coordinate_transformation_mode",
                                            {"half_pixel", "output_half_pixel"}) == "half_pixel";
  if (isShifted)
    corners = node.map(Sub, {corners, 0.5});
  int64_t ratio = node.intAttr("sampling_ratio");
  check(ratio >= 0 && ratio <= maxSamplingRatio, "'sampling_ratio' must be from 0 to {0}, not {1}",
        maxSamplingRatio, ratio);
  return poolRegions(node, "roi_align", corners, images,
                     {node.intAttr("output_height", 1), node.intAttr("output_width", 1), ratio,
                      node.choiceAttr("mode", {"avg", "max"}) == "max", !isShifted});
}

static Value importMaxRoiPool(Node &node) {
  Value regions = readRegions(node, 5);
  Extents bins = node.intsAttr("pooled_shape");
  check(bins.size() == 2, "'pooled_shape' must have 2 values, not {0}", bins.size());
  Value corners =
      node.map(Mul, {sliceAxis(node, regions, 1, 1, 4), node.floatAttr("spatial_scale", 1)});
  return poolRegions(node, "roi_max_pool", corners,
                     node.emit().cast(pickAlong(node, regions, 1, 0), DType::I64), toDims(bins));
}

OpFamily regionOps() {
  return {{"MaxRoiPool", inFloat32<importMaxRoiPool>}, {"RoiAlign", inFloat32<importRoiAlign>}};
}

} // namespace glassine
