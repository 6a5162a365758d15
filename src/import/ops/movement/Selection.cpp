#include "import/ops/movement/Selection.h"

#include "import/ops/Ops.h"
#include "import/ops/text/Strings.h"

namespace glassine {

using enum ScalarFn;

/// `positions` broadcasts to `shape`, which differs from that of `x` only along `axis`.
static Value gatherAlong(Node &node, Value x, int64_t axis, Value positions, ArrayRef<Dim> shape) {
  Axes axes = axisRange(0, rankOf(x));
  axes[axis] = -1;
  return node.emit().gather(x, positions, axes, shape);
}

Value takeAlong(Node &node, Value x, int64_t axis, Value positions) {
  Shape shape(shapeOf(x));
  shape[axis] = shapeOf(positions).front();
  return gatherAlong(node, x, axis, withTrailingAxes(node, positions, rankOf(x) - 1 - axis), shape);
}

static Value flattened(Node &node, Value x) { return node.emit().reshape(x, product(shapeOf(x))); }

static Value trueCoordinates(Node &node, Value flags) {
  return node
      .call({"non_zero", {flags}, {{DType::I64, {rankOf(flags), node.sizeFromRun("count")}}}})
      .front();
}

Value truePositions(Node &node, Value flags) {
  return flattened(node, trueCoordinates(node, flags));
}

Value topPositions(Node &node, Value x, int64_t axis, const Dim &k, bool largest) {
  Shape shape(shapeOf(x));
  shape[axis] = k;
  return node.call({"top_k", {forRoutine(node, x)}, {{DType::I64, shape}}, {axis, k, largest}})
      .front();
}

static Value importNonZero(Node &node) {
  Value x = node.input(0);
  if (dtypeOf(x) == DType::String)
    x = node.map(Not, {equalStrings(node, x, zeroOf(node, DType::String))});
  return trueCoordinates(node, node.emit().cast(x, DType::Bool));
}

static Value importCompress(Node &node) {
  Value x = node.hasAttr("axis") ? node.input(0) : flattened(node, node.input(0));
  check(rankOf(node.input(1)) == 1, "the condition must be a vector");
  return takeAlong(node, x, node.axisAttr("axis", x, /*fallback=*/0),
                   truePositions(node, node.input(1)));
}

/// The results are sorted even where they need not be.
static Value importTopK(Node &node) {
  Value x = node.input(0);
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/-1);
  Dim k = node.opset() < 10 ? Dim(node.intAttr("k"))
                            : node.values().read(node.scalarInput(1, "K")).front();
  k = node.extent(k, "K is negative");
  node.assumptions().require(isAtMost(k, shapeOf(x)[axis]), "K is larger than the axis");
  Value positions = topPositions(node, x, axis, k, node.flagAttr("largest", true));
  node.setOutput(1, positions);
  return gatherAlong(node, x, axis, positions, shapeOf(positions));
}

static Value importUnique(Node &node) {
  Value x = node.hasAttr("axis") ? node.input(0) : flattened(node, node.input(0));
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/0);
  Axes order = otherAxes(rankOf(x), axis);
  Dim rows = shapeOf(x)[axis], width = product(permute(shapeOf(x), order));
  order.insert(order.begin(), axis);
  Value table = node.emit().reshape(node.emit().transpose(x, order), {rows, width});
  Dim count = node.sizeFromRun("unique");
  SmallVector<Value> found =
      node.call({"unique",
                 {forRoutine(node, table)},
                 {{DType::I64, {count}}, {DType::I64, {rows}}, {DType::I64, {count}}},
                 {node.flagAttr("sorted", true)}});
  for (size_t index = 1; index < node.outputCount(); ++index)
    node.setOutput(index, found[index - 1]);
  return takeAlong(node, x, axis, found.front());
}

static Value importNonMaxSuppression(Node &node) {
  Value boxes = node.input(0), scores = node.input(1);
  check(rankOf(boxes) == 3 && rankOf(scores) == 3, "the boxes and the scores must have three axes");
  boxes = node.conform(boxes, {shapeOf(scores)[0], shapeOf(scores)[2], 4},
                       "the boxes must be [batch, n, 4] for scores of [batch, classes, n]");
  Value most = node.scalarInput(2, "'max_output_boxes_per_class'");
  Value overlap = node.scalarInput(3, "'iou_threshold'");
  Call call{
      "non_max_suppression",
      {boxes, scores, most ? most : node.scalar(0), overlap ? overlap : zeroOf(node, DType::F32)},
      {{DType::I64, {node.sizeFromRun("selected"), 3}}},
      {node.flagAttr("center_point_box")}};
  if (Value floor = node.scalarInput(4, "'score_threshold'"))
    call.operands.push_back(floor);
  return node.call(call).front();
}

static Value importReverseSequence(Node &node) {
  Value x = node.input(0);
  int64_t batch = node.axisAttr("batch_axis", x, /*fallback=*/1);
  int64_t time = node.axisAttr("time_axis", x, /*fallback=*/0);
  check(batch != time, "'batch_axis' and 'time_axis' must differ");
  Value lengths = node.conform(node.input(1), shapeOf(x)[batch], "each batch needs one length");
  lengths = withTrailingAxes(node, lengths, rankOf(x) - 1 - batch);
  Value steps = indicesAlong(node, shapeOf(x), time);
  Value mirrored = node.map(Sub, {node.map(Sub, {lengths, 1}), steps});
  return gatherAlong(node, x, time,
                     node.map(Select, {node.map(Less, {steps, lengths}), mirrored, steps}),
                     shapeOf(x));
}

OpFamily selectionOps() {
  return {
      {"Compress", importCompress}, {"NonMaxSuppression", importNonMaxSuppression},
      {"NonZero", importNonZero},   {"ReverseSequence", importReverseSequence},
      {"TopK", importTopK},         {"Unique", importUnique},
  };
}

} // namespace glassine
