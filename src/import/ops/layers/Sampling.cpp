// Ops that read an image at places that another tensor gives.

#include "import/ops/Ops.h"
#include "import/ops/layers/Windows.h"
#include "import/ops/text/Strings.h"

namespace glassine {

using enum ScalarFn;

namespace {
enum class Interpolation : uint8_t { Nearest, Linear, Cubic };
/// What lies outside the image. A mirror is on the outer pixels' centres or on their edges.
enum class Outside : uint8_t { Zeros, Border, CentreMirror, EdgeMirror };

/// One of the pixels around each sample, along one axis.
struct Tap {
  Value index;
  /// Null where it would be 1, or always true.
  Value weight, isInside;
};

/// Reads samples of `image`, whose last axes are spatial and whose others are the result's first.
class Sampler {
public:
  Sampler(Node &node, Value image, Shape shape, Interpolation interpolation, Outside outside)
      : node(node), image(image), shape(std::move(shape)), interpolation(interpolation),
        outside(outside) {}

  /// `places` has each spatial axis' coordinates in pixels, which broadcast to the result.
  Value sample(ArrayRef<Value> places) {
    // Each pixel around a sample is a gather of its own.
    constexpr size_t maxGathers = 1024;
    size_t gathers = 1;
    for (auto [place, extent] : llvm::zip(places, shapeOf(image).take_back(places.size()))) {
      taps.push_back(tapsAround(place, node.emit().cast(node.scalar(extent), dtypeOf(place))));
      gathers *= taps.back().size();
      check(gathers <= maxGathers, "a sample would read more than the limit of {0} pixels",
            maxGathers);
    }
    return blend({});
  }

private:
  /// Keys' kernel with a = -0.75.
  Value cubicWeight(Value distance, bool isNear) {
    constexpr double a = -0.75;
    std::array factors =
        isNear ? std::array{a + 2, -a - 3, 0.0, 1.0} : std::array{a, -5 * a, 8 * a, -4 * a};
    Value weight = node.emit().scalar(dtypeOf(distance), factors[0]);
    for (double factor : llvm::drop_begin(factors))
      weight = node.map(Add, {node.map(Mul, {weight, distance}), factor});
    return weight;
  }

  Tap tapAt(Value pixel, Value extent, Value weight) {
    Value last = node.map(Sub, {extent, 1});
    if (outside == Outside::CentreMirror || outside == Outside::EdgeMirror) {
      bool isOnEdge = outside == Outside::EdgeMirror;
      Value period = node.map(Max, {node.map(Mul, {isOnEdge ? extent : last, 2}), 1});
      pixel = node.map(
          Sub, {pixel, node.map(Mul, {node.map(Floor, {node.map(Div, {pixel, period})}), period})});
      pixel = node.map(
          Min, {pixel, node.map(Sub, {node.map(Sub, {period, isOnEdge ? 1.0 : 0.0}), pixel})});
    }
    Value clamped = node.map(Max, {node.map(Min, {pixel, last}), 0});
    return {node.emit().cast(clamped, DType::I32), weight,
            outside == Outside::Zeros ? node.map(Equal, {pixel, clamped}) : Value()};
  }

  SmallVector<Tap> tapsAround(Value place, Value extent) {
    if (interpolation == Interpolation::Nearest)
      return {tapAt(node.map(Round, {place}), extent, {})};
    Value below = node.map(Floor, {place}), fraction = node.map(Sub, {place, below});
    Value rest = node.map(Sub, {1, fraction});
    auto tap = [&](double offset, Value weight) {
      return tapAt(node.map(Add, {below, offset}), extent, weight);
    };
    if (interpolation == Interpolation::Linear)
      return {tap(0, rest), tap(1, fraction)};
    return {tap(-1, cubicWeight(node.map(Add, {fraction, 1}), false)),
            tap(0, cubicWeight(fraction, true)), tap(1, cubicWeight(rest, true)),
            tap(2, cubicWeight(node.map(Add, {rest, 1}), false))};
  }

  /// Interpolates along the axes after those that `indices` fixes.
  Value blend(SmallVector<Value> indices) {
    size_t axis = indices.size();
    if (axis == taps.size()) {
      Axes axes = axisRange(0, rankOf(image) - std::ssize(taps));
      axes.resize(rankOf(image), -1);
      return node.emit().gather(image, indices, axes, shape);
    }
    Value sum;
    indices.emplace_back();
    for (const Tap &tap : taps[axis]) {
      indices.back() = tap.index;
      Value term = blend(indices);
      if (tap.isInside)
        term = node.map(Select, {tap.isInside, term, zeroOf(node, dtypeOf(image))});
      if (tap.weight)
        term = node.map(Mul, {term, node.emit().cast(tap.weight, dtypeOf(image))});
      sum = sum ? node.map(Add, {sum, term}) : term;
    }
    return sum;
  }

  Node &node;
  Value image;
  Shape shape;
  Interpolation interpolation;
  Outside outside;
  SmallVector<SmallVector<Tap>> taps;
};
} // namespace

static Value importGridSample(Node &node) {
  Value x = node.input(0), grid = node.input(1);
  int64_t rank = std::ssize(spatialShape(x));
  check(rankOf(grid) == rankOf(x), "the input and the grid differ in rank");
  grid = node.conformAxis(grid, 0, shapeOf(x)[0], "the input and the grid differ in batch size");
  grid =
      node.conformAxis(grid, rank + 1, rank, "the grid needs a coordinate for each spatial axis");
  grid = node.emit().cast(grid, widened(dtypeOf(grid)));

  // Opset 20 dropped the "bi".
  StringRef mode = node.choiceAttr("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  Interpolation interpolation = mode == "nearest"         ? Interpolation::Nearest
                                : mode.ends_with("cubic") ? Interpolation::Cubic
                                                          : Interpolation::Linear;
  bool alignsCorners = node.flagAttr("align_corners");
  StringRef padding = node.choiceAttr("padding_mode", {"zeros", "border", "reflection"});
  Outside outside = padding == "zeros"    ? Outside::Zeros
                    : padding == "border" ? Outside::Border
                    : alignsCorners       ? Outside::CentreMirror
                                          : Outside::EdgeMirror;

  Shape shape(shapeOf(grid).drop_back());
  shape.insert(shape.begin() + 1, 1);
  SmallVector<Value> places;
  for (auto [axis, dim] : llvm::enumerate(spatialShape(x))) {
    // The grid lists the innermost coordinate first.
    Value place = pickAlong(node, grid, rank + 1, rank - 1 - static_cast<int64_t>(axis));
    place = node.map(Add, {node.emit().reshape(place, shape), 1});
    place =
        node.map(Mul, {place, node.emit().cast(node.scalar(dim - alignsCorners), dtypeOf(grid))});
    places.push_back(node.map(Mul, {alignsCorners ? place : node.map(Sub, {place, 1}), 0.5}));
  }
  shape[1] = shapeOf(x)[1];
  if (interpolation == Interpolation::Nearest)
    return Sampler(node, x, shape, interpolation, outside).sample(places);
  DType dtype = dtypeOf(x);
  check(dtype != DType::String, "strings can only be sampled in the mode 'nearest'");
  Value image = node.emit().cast(x, isFloat(dtype) ? widened(dtype) : DType::F64);
  Value samples = Sampler(node, image, shape, interpolation, outside).sample(places);
  return isInteger(dtype) ? saturate(node, samples, dtype) : node.emit().cast(samples, dtype);
}

/// Samples the taps along an axis of their own, which leaves a convolution whose window is that
/// axis.
static Value importDeformConv(Node &node) {
  auto [x, weights, groups, window] = readConvolution(node);
  int64_t rank = std::ssize(window.size), offsetGroups = node.intAttr("offset_group", 1);
  check(offsetGroups > 0, "'offset_group' must be positive, not {0}", offsetGroups);
  Dim batch = shapeOf(x)[0], channels = shapeOf(x)[1], taps = elementCount(window.size);
  Dim sharing =
      node.quotient(channels, offsetGroups, "'offset_group' does not divide the channels");
  Shape outputs(llvm::drop_begin(pooledShape(shapeOf(x), window.attr(node)), 2));
  auto before = [](Shape front, ArrayRef<Dim> back) {
    llvm::append_range(front, back);
    return front;
  };
  auto readPerTap = [&](size_t index, int64_t count, StringRef name) {
    Shape shape = before({batch, offsetGroups * taps * count}, outputs);
    Value given =
        node.conform(node.input(index), shape,
                     format("'{0}' must have the shape [{1}]", name, llvm::iterator_range(shape)));
    return node.emit().reshape(given, before({batch, offsetGroups, 1, taps, count}, outputs));
  };

  Shape shape = before({batch, offsetGroups, sharing, taps}, outputs);
  Value offsets = readPerTap(2, rank, "offset");
  SmallVector<Value> places;
  for (int64_t i = 0; i < rank; ++i) {
    Value tap = node.emit().reshape(node.emit().iota(toDims(window.size), i), taps);
    tap = node.map(Mul, {withTrailingAxes(node, tap, rank), node.scalar(window.dilations[i])});
    Value start = node.map(Mul, {indicesAlong(node, outputs, i), node.scalar(window.strides[i])});
    Value regular = node.map(Sub, {node.map(Add, {start, tap}), node.scalar(window.before[i])});
    places.push_back(
        node.map(Add, {node.emit().cast(regular, dtypeOf(x)), pickAlong(node, offsets, 4, i)}));
  }
  Value image = node.emit().reshape(x, before({batch, offsetGroups, sharing}, spatialShape(x)));
  Value samples = Sampler(node, image, shape, Interpolation::Linear, Outside::Zeros).sample(places);
  if (node.optionalInput(4))
    samples = node.map(Mul, {samples, pickAlong(node, readPerTap(4, 1, "mask"), 4, 0)});

  samples = node.emit().reshape(samples, {batch, channels, taps, product(outputs)});
  weights = node.emit().reshape(weights, {shapeOf(weights)[0], shapeOf(weights)[1], taps, 1});
  auto column = WindowAttr::get(node.emit().context(), {taps.constantTerm(), 1},
                                {taps.constantTerm(), 1}, {1, 1}, {0, 0}, {0, 0});
  Value sums = addChannelBias(node, node.emit().conv(samples, weights, column, groups),
                              node.optionalInput(3));
  return node.emit().reshape(sums, before({batch, shapeOf(weights)[0]}, outputs));
}

OpFamily samplingOps() {
  return {{"DeformConv", inFloat32<importDeformConv>}, {"GridSample", importGridSample}};
}

} // namespace glassine
