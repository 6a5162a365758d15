#include "import/Limits.h"
#include "import/ops/Ops.h"
#include "interp/Elementwise.h"

namespace glassine {

using enum ScalarFn;

//===--- Slice ------------------------------------------------------------------------------===//

/// Counts a negative index from the end, and clamps the result to [low, high].
static Dim clampIndex(Node &node, const Dim &index, const Dim &extent, const Dim &low,
                      const Dim &high) {
  Assumptions &assumptions = node.assumptions();
  // Exporters write "to the end" as the largest int32 or int64, which is best kept out of shapes.
  if (std::optional<int64_t> value = index.constant();
      value && (*value >= INT32_MAX || *value <= -INT32_MAX) &&
      assumptions.presume(isAtMost(extent, *value > 0 ? *value : -(*value + 1)),
                          "compiled for a slice that reaches the end of its axis"))
    return *value > 0 ? high : assumptions.least(low, high);

  Dim isNegative = -max(min(index, 0), -1);
  if (!assumptions.isOpaque(index))
    isNegative = !assumptions.decide(isAtMost(0, index), /*likely=*/index.range().high > 0,
                                     "compiled for a bound of the other sign");
  Dim position = assumptions.greatest(index + isNegative * extent, low);
  // Counted from the end, it cannot lie beyond it.
  return isNegative == 1 && high == extent ? position : assumptions.least(position, high);
}

static Value importSlice(Node &node) {
  Value x = node.input(0);
  Shape firsts = *node.dims("starts", 1), ends = *node.dims("ends", 2);
  Axes axes = node.integers("axes", 3).value_or(axisRange(0, std::ssize(firsts)));
  Extents strides = node.integers("steps", 4).value_or(Extents(firsts.size(), 1));
  check(llvm::all_equal({firsts.size(), ends.size(), axes.size(), strides.size()}),
        "'starts', 'ends', 'axes' and 'steps' differ in length");

  Shape starts(rankOf(x), Dim(0)), shape(shapeOf(x));
  Extents steps(rankOf(x), 1);
  for (auto [axis, first, end, stride] :
       llvm::zip(normalizeAxes(axes, rankOf(x)), firsts, ends, strides)) {
    check(stride != 0, "a step is zero");
    // No axis is this long, so a larger step selects no differently.
    constexpr int64_t longest = int64_t{1} << 48;
    int64_t step = steps[axis] = std::clamp(stride, -longest, longest);
    Dim extent = shape[axis], high = step > 0 ? extent : extent - 1;
    starts[axis] = clampIndex(node, first, extent, 0, high);
    Dim distance = clampIndex(node, end, extent, step > 0 ? 0 : -1, high) - starts[axis];
    shape[axis] =
        ceilDiv(node.assumptions().greatest(step > 0 ? distance : -distance, 0), std::abs(step));
    // The clamps hide that `x[i:i+1]` has at most one element, which Squeeze goes by.
    if (step == 1 && node.assumptions().isOpaque(first) && end == first + 1)
      shape[axis] = min(shape[axis], 1);
  }
  return node.emit().slice(x, starts, steps, shape);
}

//===--- Concat and Split -------------------------------------------------------------------===//

/// Each part's offset is the sum of those before it, so parts of many unrelated sizes are joined a
/// few at a time, and each such run has a symbol for its size.
static Value concatInRuns(Node &node, ArrayRef<Value> parts, int64_t axis) {
  SmallVector<Value> runs;
  while (!parts.empty()) {
    size_t count = 0;
    for (Dim sum = 0;
         count < parts.size() && (count < 2 || sum.complexity() <= limits::maxDimComplexity);)
      sum += shapeOf(parts[count++])[axis];
    Value run = node.emit().concat(parts.take_front(count), axis);
    parts = parts.drop_front(count);
    if (runs.empty() && parts.empty())
      return run;
    runs.push_back(node.emit().reshape(run, node.values().abbreviate(shapeOf(run))));
  }
  return concatInRuns(node, runs, axis);
}

Value concatenate(Node &node, ArrayRef<Value> inputs, int64_t axis) {
  constexpr StringRef reason = "dimensions differ outside the joined axis";
  Value first = inputs.front();
  Shape shape(shapeOf(first));
  for (Value input : inputs) {
    check(rankOf(input) == rankOf(first), "ranks differ");
    for (int64_t other : otherAxes(shape.size(), axis))
      shape[other] = node.unify(shape[other], shapeOf(input)[other], reason);
  }
  SmallVector<Value> parts;
  for (Value input : inputs) {
    shape[axis] = shapeOf(input)[axis];
    parts.push_back(node.emit().reshape(input, shape, /*sameAxes=*/true));
  }
  return concatInRuns(node, parts, axis);
}

static Value importConcat(Node &node) {
  return concatenate(node, node.inputs(), node.axisAttr("axis", node.input(0), /*fallback=*/0));
}

static Shape splitSizes(Node &node, const Dim &extent) {
  auto count = static_cast<int64_t>(node.outputCount());
  if (std::optional<Shape> sizes = node.dims("split", 1); sizes && !sizes->empty()) {
    check(std::ssize(*sizes) == count, "there are {0} sizes for {1} outputs", sizes->size(), count);
    return *sizes;
  }
  if (!node.hasAttr("num_outputs"))
    return Shape(count, node.quotient(extent, count, "the outputs do not divide the axis evenly"));
  check(node.intAttr("num_outputs") == count, "'num_outputs' is not the number of outputs");
  Shape sizes(count - 1, ceilDiv(extent, count));
  sizes.push_back(extent - (count - 1) * ceilDiv(extent, count));
  return sizes;
}

static Value importSplit(Node &node) {
  Value x = node.input(0);
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/0);
  Shape sizes = splitSizes(node, shapeOf(x)[axis]), starts{0};
  for (Dim &size : sizes) {
    size = node.extent(size, "the size of a part is negative");
    starts.push_back(node.values().abbreviate(starts.back() + size).front());
  }
  node.unify(starts.back(), shapeOf(x)[axis], "the sizes do not add up to the axis");
  for (auto [index, size] : llvm::enumerate(sizes))
    node.setOutput(index, sliceAxis(node, x, axis, starts[index], size));
  return node.outputs().front();
}

//===--- Pad --------------------------------------------------------------------------------===//

/// The index within an axis of `extent` that stands in for each of `positions`.
static Value foldPositions(Node &node, StringRef mode, Value positions, const Dim &extent) {
  if (mode == "edge")
    return node.map(Min, {node.map(Max, {positions, 0}), node.scalar(extent - 1)});
  Value period = node.scalar(max(mode == "wrap" ? extent : 2 * extent - 2, 1));
  Value phase = node.map(Mod, {positions, period});
  return mode == "wrap" ? phase : node.map(Min, {phase, node.map(Sub, {period, phase})});
}

constexpr StringRef cropsTooMuch = "the padding removes more than there is";

/// Negative amounts crop first, and the new elements come from what is left. Only those are
/// gathered, so the rest is at most a plain copy.
static Value padFromInput(Node &node, StringRef mode, Value x, ArrayRef<Dim> before,
                          ArrayRef<Dim> after) {
  Assumptions &assumptions = node.assumptions();
  Shape padded = paddedShape(shapeOf(x), before, after);
  for (int64_t axis = rankOf(x) - 1; axis >= 0; --axis) {
    if (before[axis] == 0 && after[axis] == 0)
      continue;
    Dim start = -assumptions.least(before[axis], 0), end = assumptions.least(after[axis], 0);
    x = sliceAxis(node, x, axis, start, node.extent(shapeOf(x)[axis] - start + end, cropsTooMuch));
    Dim kept = shapeOf(x)[axis];
    auto border = [&](const Dim &first, const Dim &count) {
      Shape shape(shapeOf(x));
      shape[axis] = count;
      Axes axes = axisRange(0, rankOf(x));
      axes[axis] = -1;
      Value positions = node.map(Add, {indicesAlong(node, shape, axis), node.scalar(first)});
      return node.emit().gather(x, foldPositions(node, mode, positions, kept), axes, shape);
    };
    SmallVector<Value> parts{x};
    if (Dim count = before[axis] + start; count != 0)
      parts.insert(parts.begin(), border(-count, count));
    if (Dim count = after[axis] - end; count != 0)
      parts.push_back(border(kept, count));
    x = node.emit().concat(parts, axis);
  }
  return node.emit().reshape(x, padded, /*sameAxes=*/true);
}

static Value importPad(Node &node) {
  Value x = node.input(0);
  Shape pads = *node.dims("pads", 1);
  Axes axes = normalizeAxes(node.integers("axes", 3).value_or(axisRange(0, rankOf(x))), rankOf(x));
  check(pads.size() == 2 * axes.size(), "'pads' must have {0} values, not {1}", 2 * axes.size(),
        pads.size());
  Shape before(rankOf(x), Dim(0)), after = before;
  for (auto [index, axis] : llvm::enumerate(axes)) {
    before[axis] = pads[index];
    after[axis] = pads[axes.size() + index];
    node.extent(shapeOf(x)[axis] + before[axis] + after[axis], cropsTooMuch);
  }

  StringRef mode = node.choiceAttr("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant")
    return padFromInput(node, mode, x, before, after);
  // Some exporters leave the value out as an empty tensor.
  Value fill = node.optionalInput(2);
  if (fill && product(shapeOf(fill)) != 0)
    fill = node.scalarInput(2, "'constant_value'");
  else
    fill = node.emit().constant(
        castElements(Tensor::scalar(DType::F32, node.floatAttr("value")), dtypeOf(x)));
  return node.emit().pad(x, fill, before, after);
}

OpFamily slicingOps() {
  return {
      {"Concat", importConcat},
      {"Pad", importPad},
      {"Slice", importSlice},
      {"Split", importSplit},
  };
}

} // namespace glassine
