#include "import/ops/Ops.h"

namespace glassine {

static Value importGather(Node &node) {
  Value data = node.input(0), indices = node.input(1);
  int64_t axis = node.axisAttr("axis", data, /*fallback=*/0);
  Shape shape(shapeOf(data).take_front(axis));
  llvm::append_range(shape, shapeOf(indices));
  int64_t firstInner = std::ssize(shape);
  llvm::append_range(shape, shapeOf(data).drop_front(axis + 1));

  Axes axes = axisRange(0, axis);
  axes.push_back(-1);
  llvm::append_range(axes, axisRange(firstInner, std::ssize(shape)));
  if (rankOf(indices) > 0)
    indices = withTrailingAxes(node, indices, std::ssize(shape) - firstInner);
  return node.emit().gather(data, indices, axes, shape);
}

Axes axesOfElements(Node &node, Value data, Value indices) {
  check(rankOf(data) == rankOf(indices), "the data and the indices differ in rank");
  int64_t axis = node.axisAttr("axis", data, /*fallback=*/0);
  for (int64_t other : otherAxes(rankOf(data), axis))
    node.assumptions().require(isAtMost(shapeOf(indices)[other], shapeOf(data)[other]),
                               "the indices are larger than the data along another axis");
  Axes axes = axisRange(0, rankOf(data));
  axes[axis] = -1;
  return axes;
}

static Value importGatherElements(Node &node) {
  Value data = node.input(0), indices = node.input(1);
  return node.emit().gather(data, indices, axesOfElements(node, data, indices), shapeOf(indices));
}

Indexing indexingByCoordinates(Node &node, Value data, Value indices, int64_t batch) {
  int64_t last = rankOf(indices) - 1;
  check(batch >= 0 && batch <= last && batch < rankOf(data),
        "'batch_dims' must be less than the rank of either operand");
  int64_t depth = node.values().specialize(shapeOf(indices).back(), "the number of coordinates");
  check(depth >= 0 && depth <= rankOf(data) - batch, "{0} coordinates do not fit the data", depth);
  for (int64_t axis = 0; axis < batch; ++axis)
    node.unify(shapeOf(data)[axis], shapeOf(indices)[axis], "the batch dimensions differ");

  Shape shape(shapeOf(indices).drop_back()), coordinateShape = shape;
  llvm::append_range(shape, shapeOf(data).drop_front(batch + depth));
  coordinateShape.resize(shape.size(), 1);
  Axes axes = axisRange(0, batch);
  SmallVector<Value> coordinates;
  for (int64_t i = 0; i < depth; ++i) {
    axes.push_back(-1);
    coordinates.push_back(
        node.emit().reshape(sliceAxis(node, indices, last, i, 1), coordinateShape));
  }
  llvm::append_range(axes, axisRange(last, std::ssize(shape)));
  return {coordinates, axes, shape};
}

static Value importGatherND(Node &node) {
  Value data = node.input(0);
  auto [indices, axes, shape] =
      indexingByCoordinates(node, data, node.input(1), node.intAttr("batch_dims"));
  return node.emit().gather(data, indices, axes, shape);
}

OpFamily indexingOps() {
  return {
      {"Gather", importGather},
      {"GatherElements", importGatherElements},
      {"GatherND", importGatherND},
  };
}

} // namespace glassine
