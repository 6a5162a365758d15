#include "import/ops/Ops.h"

#include <cmath>
#include <map>
#include <numeric>

// Resizing is separable, so each axis is done on its own. Coordinates and weights are vectors
// along that axis, which fold to constants where the sizes are static.
namespace glassine {

using enum ScalarFn;

namespace {
/// The scale as two rank-0 floats, since the quotient of two sizes is seldom an exact float.
struct Ratio {
  Value numerator, denominator;
};

struct ResizedAxis {
  int64_t axis;
  Dim from, to;
  /// The scale, as float32 of rank 0 and as an exact ratio in float64.
  Value scale;
  Ratio ratio;
  /// Whether the scale comes from 'scales', and not from the sizes.
  bool isScaleGiven = false;
  /// Rank 0, and null unless the axis is cropped.
  Value start = {}, end = {};
};

/// The input elements that each output takes, and their weights.
struct Taps {
  Value indices, weights;
};
} // namespace

static Value asFloat(Node &node, Value x) { return node.emit().cast(x, DType::F32); }
static Value asFloat(Node &node, const Dim &dim) { return asFloat(node, node.scalar(dim)); }

static Value asDouble(Node &node, Value x) { return node.emit().cast(x, DType::F64); }
static Value asDouble(Node &node, const Dim &dim) { return asDouble(node, node.scalar(dim)); }

static Value elementOf(Node &node, Value vector, int64_t index) {
  return asFloat(node, node.emit().reshape(sliceAxis(node, vector, 0, index, 1), {}));
}

/// A whole number that is not negative, from a rank-0 float.
static Dim readExtent(Node &node, Value number) {
  return node.extent(node.values().read(node.emit().cast(number, DType::I64)).front(),
                     "a size is out of range");
}

//===--- Sizes ------------------------------------------------------------------------------===//

static Dim scaledExtent(Node &node, const Dim &from, Value scale, Value width) {
  if (std::optional<Tensor> known = node.values().constantOf(scale)) {
    double factor = known->floatAt(0);
    check(factor > 0 && std::isfinite(factor), "a scale must be positive, not {0}", factor);
    // A scale that is a multiple of 1 / 256 multiplies exactly, so the size stays an expression
    // that later ops can match.
    constexpr int64_t denominator = 256;
    double numerator = factor * denominator;
    if (factor <= denominator && numerator == std::floor(numerator)) {
      auto whole = static_cast<int64_t>(numerator);
      int64_t common = std::gcd(whole, denominator);
      return floorDiv(from * (whole / common), denominator / common);
    }
  } else {
    Dim isPositive = node.values().read(node.map(Less, {0.0, scale})).front();
    node.assumptions().require(isEqual(isPositive, 1), "a scale must be positive");
  }
  return readExtent(node, node.map(Floor, {width}));
}

static SmallVector<ResizedAxis> axesFromScales(Node &node, ArrayRef<int64_t> axes, Value scales) {
  scales = node.conform(scales, Dim(std::ssize(axes)), "'scales' needs one element for each axis");
  SmallVector<ResizedAxis> result;
  for (auto [index, axis] : llvm::enumerate(axes)) {
    Dim from = shapeOf(node.input(0))[axis];
    Value scale = elementOf(node, scales, static_cast<int64_t>(index));
    Value width = node.map(Mul, {asFloat(node, from), scale});
    result.push_back({axis,
                      from,
                      scaledExtent(node, from, scale, width),
                      scale,
                      {asDouble(node, scale), asDouble(node, 1)},
                      /*isScaleGiven=*/true});
  }
  return result;
}

static SmallVector<ResizedAxis> axesFromSizes(Node &node, ArrayRef<int64_t> axes) {
  Shape sizes = node.extentsInput(3);
  check(sizes.size() == axes.size(), "'sizes' must have {0} elements, not {1}", axes.size(),
        sizes.size());
  StringRef policy =
      node.choiceAttr("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  SmallVector<ResizedAxis> result;
  for (auto [axis, to] : llvm::zip(axes, sizes)) {
    Dim from = shapeOf(node.input(0))[axis];
    result.push_back({axis,
                      from,
                      to,
                      node.map(Div, {asFloat(node, to), asFloat(node, max(from, 1))}),
                      {asDouble(node, to), asDouble(node, max(from, 1))}});
  }
  if (policy == "stretch" || result.empty())
    return result;

  Ratio ratio = result.front().ratio;
  for (const ResizedAxis &resized : llvm::drop_begin(result)) {
    Value own = node.map(Mul, {resized.ratio.numerator, ratio.denominator});
    Value best = node.map(Mul, {ratio.numerator, resized.ratio.denominator});
    Value wins = policy == "not_larger" ? node.map(Less, {own, best}) : node.map(Less, {best, own});
    ratio = {node.map(Select, {wins, resized.ratio.numerator, ratio.numerator}),
             node.map(Select, {wins, resized.ratio.denominator, ratio.denominator})};
  }
  for (ResizedAxis &resized : result) {
    resized.ratio = ratio;
    resized.scale = asFloat(node, node.map(Div, {ratio.numerator, ratio.denominator}));
    Value width = node.map(
        Div, {node.map(Mul, {asDouble(node, resized.from), ratio.numerator}), ratio.denominator});
    resized.to = readExtent(node, node.map(Floor, {node.map(Add, {width, 0.5})}));
  }
  return result;
}

static bool isKnownToBe(Node &node, Value scalar, double number) {
  std::optional<Tensor> known = node.values().constantOf(scalar);
  return known && known->floatAt(0) == number;
}

//===--- Coordinates ------------------------------------------------------------------------===//

/// The indices of the outputs, as a tensor that broadcasts along the axis.
static Value outputsAlong(Node &node, const ResizedAxis &resized, DType dtype) {
  Shape shape(shapeOf(node.input(0)));
  shape[resized.axis] = resized.to;
  return node.emit().cast(indicesAlong(node, shape, resized.axis), dtype);
}

/// Where in the input each output lies. In float32 they round as other runtimes' do. In float64
/// each has one division and otherwise exact steps, so one that is whole or halfway comes out
/// exactly so.
static Value coordinatesOf(Node &node, const ResizedAxis &resized, StringRef mapping, DType dtype) {
  auto real = [&](const Dim &dim) { return node.emit().cast(node.scalar(dim), dtype); };
  auto unscaled = [&](Value x) {
    return dtype == DType::F32 ? node.map(Div, {x, resized.scale})
                               : node.map(Div, {node.map(Mul, {x, resized.ratio.denominator}),
                                                resized.ratio.numerator});
  };
  auto ifSeveral = [&](Value several, Operand single) {
    return node.map(Select, {node.map(Less, {1, real(resized.to)}), several, single});
  };
  Value x = outputsAlong(node, resized, dtype);
  Value last = real(resized.from - 1), gaps = real(resized.to - 1);
  if (mapping == "asymmetric")
    return unscaled(x);
  if (mapping == "align_corners")
    return ifSeveral(node.map(Div, {node.map(Mul, {x, last}), gaps}), 0.0);
  if (mapping == "tf_crop_and_resize") {
    Value start = node.emit().cast(resized.start, dtype),
          end = node.emit().cast(resized.end, dtype);
    Value blend =
        node.map(Add, {node.map(Mul, {node.map(Sub, {gaps, x}), start}), node.map(Mul, {x, end})});
    Value middle = node.map(Mul, {node.map(Add, {start, end}), 0.5});
    return ifSeveral(node.map(Div, {node.map(Mul, {blend, last}), gaps}),
                     node.map(Mul, {middle, last}));
  }
  // The middle of the output lies on that of the input.
  if (mapping == "half_pixel_symmetric")
    return node.map(Add, {unscaled(node.map(Sub, {x, node.map(Mul, {gaps, 0.5})})),
                          node.map(Mul, {last, 0.5})});
  Value center = unscaled(node.map(Add, {x, 0.5}));
  // An axis that is not resized must not shift, even if that only shows at run time.
  if (mapping == "tf_half_pixel_for_nn")
    return node.map(Select, {node.map(Equal, {resized.scale, 1}), x, center});
  Value result = node.map(Sub, {center, 0.5});
  return mapping == "pytorch_half_pixel" ? ifSeveral(result, 0.0) : result;
}

static Value isInside(Node &node, const ResizedAxis &resized, Value position) {
  Value last = node.emit().cast(node.scalar(resized.from - 1), dtypeOf(position));
  return node.map(And,
                  {node.map(LessEqual, {0.0, position}), node.map(LessEqual, {position, last})});
}

/// Positions beyond an edge take the element at that edge.
static Value clampedIndices(Node &node, const ResizedAxis &resized, Value position) {
  Value indices = node.emit().cast(position, DType::I64);
  return node.map(Max, {node.map(Min, {indices, node.scalar(resized.from - 1)}), 0.0});
}

//===--- Nearest ----------------------------------------------------------------------------===//

/// How far PyTorch moves in the input for each output: the inverse of the scale, in float32.
static Value stepOfPyTorch(Node &node, const ResizedAxis &resized) {
  std::optional<Tensor> given =
      resized.isScaleGiven ? node.values().constantOf(resized.scale) : std::nullopt;
  // It inverts the user's own factor, such as 1.1 or 4 / 3, which the file has only rounded.
  constexpr int maxDenominator = 1000;
  for (int denominator = 1; given && denominator <= maxDenominator; ++denominator)
    if (double numerator = std::round(given->floatAt(0) * denominator);
        static_cast<float>(numerator / denominator) == given->floatAt(0))
      return node.emit().scalar(DType::F32, denominator / numerator);
  return asFloat(node, node.map(Div, {resized.ratio.denominator, resized.ratio.numerator}));
}

static Value nearestPositions(Node &node, const ResizedAxis &resized, StringRef mapping, Value x) {
  // This is how PyTorch's "nearest" is exported, and models were trained with its rounding.
  auto floor = [&] {
    if (mapping != "asymmetric")
      return node.map(Floor, {x});
    Value outputs = outputsAlong(node, resized, DType::F32);
    return node.map(Floor, {node.map(Mul, {outputs, stepOfPyTorch(node, resized)})});
  };
  if (node.opset() < 11)
    return node.map(
        Select, {node.map(Less, {resized.scale, 1}), node.map(Ceil, {x}), asDouble(node, floor())});
  StringRef mode =
      node.choiceAttr("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode == "round_prefer_floor")
    return node.map(Ceil, {node.map(Sub, {x, 0.5})});
  if (mode == "round_prefer_ceil")
    return node.map(Floor, {node.map(Add, {x, 0.5})});
  return mode == "floor" ? floor() : node.map(Ceil, {x});
}

/// `indices` has a tensor for some axes of `x`, which broadcasts along all others.
static Value gatherAlong(Node &node, Value x, const std::map<int64_t, Value> &indices) {
  Shape shape(shapeOf(x));
  Axes axes = axisRange(0, rankOf(x));
  for (auto [axis, own] : indices) {
    shape[axis] = shapeOf(own).end()[axis - rankOf(x)];
    axes[axis] = -1;
  }
  return node.emit().gather(x, llvm::to_vector(llvm::make_second_range(indices)), axes, shape);
}

//===--- Linear and cubic -------------------------------------------------------------------===//

/// The weight of an element at a distance that is not negative.
static Value filterAt(Node &node, Value distance, bool isCubic) {
  if (!isCubic)
    return node.map(Max, {node.map(Sub, {1, distance}), 0.0});
  // Keys's cubics, factored so that they are exactly 0 at distances 1 and 2.
  double a = node.floatAttr("cubic_coeff_a", -0.75F);
  Value pastOne = node.map(Sub, {distance, 1}), pastTwo = node.map(Sub, {distance, 2});
  Value slope = node.map(Sub, {node.map(Mul, {distance, a + 2}), 1});
  Value near = node.map(Mul, {pastOne, node.map(Sub, {node.map(Mul, {slope, distance}), 1})});
  Value far = node.map(Mul, {node.map(Mul, {pastOne, a}), node.map(Mul, {pastTwo, pastTwo})});
  return node.map(Select, {node.map(LessEqual, {distance, 1}), near,
                           node.map(Select, {node.map(Less, {distance, 2}), far, 0.0})});
}

/// The taps at `offsets` from the element before each coordinate, of a filter that is wider by the
/// inverse of `sharpness`.
static Taps tapsAt(Node &node, const ResizedAxis &resized, Value coordinates, Operand offsets,
                   Operand sharpness, bool isCubic) {
  Value position = node.map(Add, {node.map(Floor, {coordinates}), offsets});
  Value distance = node.map(Abs, {node.map(Sub, {position, coordinates})});
  Value weights = filterAt(node, node.map(Mul, {distance, sharpness}), isCubic);
  if (node.flagAttr("exclude_outside"))
    weights = node.map(Select, {isInside(node, resized, position), weights, 0.0});
  return {clampedIndices(node, resized, position), weights};
}

/// An element of no weight does not count, even if it is not finite.
static Value weigh(Node &node, Value elements, Value weights) {
  weights = node.emit().cast(weights, dtypeOf(elements));
  return node.map(Select,
                  {node.map(Equal, {weights, 0.0}), 0.0, node.map(Mul, {elements, weights})});
}

static Value interpolate(Node &node, Value x, const ResizedAxis &resized, Value coordinates,
                         bool isCubic) {
  Value sum, total;
  int reach = isCubic ? 2 : 1;
  for (int offset = 1 - reach; offset <= reach; ++offset) {
    Taps taps = tapsAt(node, resized, coordinates, offset, 1, isCubic);
    Value term = weigh(node, gatherAlong(node, x, {{resized.axis, taps.indices}}), taps.weights);
    sum = sum ? node.map(Add, {sum, term}) : term;
    total = total ? node.map(Add, {total, taps.weights}) : taps.weights;
  }
  if (!node.flagAttr("exclude_outside"))
    return sum;
  return node.map(Div, {sum, node.emit().cast(total, dtypeOf(x))});
}

/// The number of taps depends on the scale, so they lie along a new first axis.
static Value interpolateAntialiased(Node &node, Value x, const ResizedAxis &resized,
                                    Value coordinates, bool isCubic) {
  // Any smaller scale leaves no output, and must not ask for endless taps.
  Value least = node.map(Div, {0.5, asFloat(node, max(resized.from, 1))});
  Value sharpness = node.map(Min, {node.map(Max, {resized.scale, least}), 1});
  Dim reach = readExtent(node, node.map(Ceil, {node.map(Div, {isCubic ? 2 : 1, sharpness})}));

  Shape shape{2 * reach};
  llvm::append_range(shape, shapeOf(x));
  shape[resized.axis + 1] = resized.to;
  Value offsets = node.map(Sub, {indicesAlong(node, shape, 0), node.scalar(reach - 1)});
  Taps taps = tapsAt(node, resized, coordinates, asFloat(node, offsets), sharpness, isCubic);
  Value weights =
      node.map(Div, {taps.weights, node.emit().reduce(Reduction::Sum, taps.weights, 0)});

  Axes axes = axisRange(1, rankOf(x) + 1);
  axes[resized.axis] = -1;
  Value terms = weigh(node, node.emit().gather(x, taps.indices, axes, shape), weights);
  return node.emit().reshape(node.emit().reduce(Reduction::Sum, terms, 0),
                             ArrayRef(shape).drop_front());
}

//===--- The ops ----------------------------------------------------------------------------===//

static Value resize(Node &node, ArrayRef<ResizedAxis> axes, StringRef mode, StringRef mapping) {
  Value x = node.input(0), inside;
  DType dtype = dtypeOf(x);
  if (mode != "nearest") {
    check(dtype != DType::Bool, "bool cannot be interpolated: 'mode' must be nearest");
    x = node.emit().cast(x, byteWidth(dtype) < 4 || dtype == DType::F32 ? DType::F32 : DType::F64);
  }
  // Gathering along the innermost axis costs most, so it comes when `x` is smallest.
  SmallVector<ResizedAxis> ordered(axes);
  auto growing = std::ranges::stable_partition(
      ordered, [](const ResizedAxis &resized) { return provablyAtMost(resized.to, resized.from); });
  std::ranges::reverse(growing);
  // The nearest elements along all the axes are one gather, which can fuse with its user.
  std::map<int64_t, Value> nearest;
  for (const ResizedAxis &resized : ordered) {
    bool isWhole = !resized.start ||
                   (isKnownToBe(node, resized.start, 0) && isKnownToBe(node, resized.end, 1));
    if (isWhole && resized.from == resized.to &&
        (!resized.from.isConstant() || isKnownToBe(node, resized.scale, 1)))
      continue;
    node.assumptions().require(isAtMost(min(resized.to, 1), resized.from),
                               "an empty axis cannot be enlarged");
    Value coordinates =
        coordinatesOf(node, resized, mapping, mode == "nearest" ? DType::F64 : DType::F32);
    if (mode == "nearest")
      nearest[resized.axis] =
          clampedIndices(node, resized, nearestPositions(node, resized, mapping, coordinates));
    else if (node.flagAttr("antialias"))
      x = interpolateAntialiased(node, x, resized, coordinates, mode == "cubic");
    else
      x = interpolate(node, x, resized, coordinates, mode == "cubic");
    if (resized.start) {
      Value along = isInside(node, resized, coordinates);
      inside = inside ? node.map(And, {inside, along}) : along;
    }
  }
  if (!nearest.empty())
    x = gatherAlong(node, x, nearest);
  auto restore = [&](Value value) {
    return isInteger(dtype) && dtypeOf(value) != dtype
               ? saturate(node, node.map(Round, {value}), dtype)
               : node.emit().cast(value, dtype);
  };
  if (!inside)
    return restore(x);
  Value outside = node.emit().scalar(DType::F32, node.floatAttr("extrapolation_value"));
  return node.map(Select, {inside, restore(x), restore(outside)});
}

/// Also Resize in opset 10, which is Upsample with scales below 1.
static Value importUpsample(Node &node) {
  Value scales = node.optionalInput(1);
  if (!scales) {
    SmallVector<float> listed = node.floatsAttr("scales");
    scales = node.emit().constant(Tensor::of<float>(std::ssize(listed), listed));
  }
  return resize(node, axesFromScales(node, axisRange(0, rankOf(node.input(0))), scales),
                node.choiceAttr("mode", {"nearest", "linear", "bilinear"}), "asymmetric");
}

static Value importResize(Node &node) {
  if (node.opset() < 11)
    return importUpsample(node);
  // An empty tensor stands for an operand that is left out.
  auto isGiven = [&](size_t index) {
    return node.optionalInput(index) && product(shapeOf(node.input(index))) != 0;
  };
  check(isGiven(2) != isGiven(3), "it needs either 'scales' or 'sizes', and not both");
  int64_t rank = rankOf(node.input(0));
  Axes axes = normalizeAxes(node.intsAttr("axes", axisRange(0, rank)), rank);
  SmallVector<ResizedAxis> resized =
      isGiven(2) ? axesFromScales(node, axes, node.input(2)) : axesFromSizes(node, axes);

  StringRef mapping =
      node.choiceAttr("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  // As in ONNX's shape inference and reference evaluator, the region does not affect the sizes.
  if (mapping == "tf_crop_and_resize") {
    check(isGiven(1), "tf_crop_and_resize needs 'roi'");
    int64_t count = std::ssize(axes);
    Value roi =
        node.conform(node.input(1), Dim(2 * count), "'roi' needs a start and an end for each axis");
    for (int64_t i = 0; i < count; ++i) {
      resized[i].start = elementOf(node, roi, i);
      resized[i].end = elementOf(node, roi, count + i);
    }
  }
  return resize(node, resized, node.choiceAttr("mode", {"nearest", "linear", "cubic"}), mapping);
}

OpFamily resizingOps() { return {{"Resize", importResize}, {"Upsample", importUpsample}}; }

} // namespace glassine
