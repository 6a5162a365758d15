#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

/// The mean of each element and the updates that reach it. Integers round down.
static Value scatterMean(Node &node, Value updates, ArrayRef<Value> indices,
                         ArrayRef<int64_t> axes) {
  Value data = node.input(0);
  DType dtype = dtypeOf(data);
  check(isFloat(dtype) || isInteger(dtype), "there is no mean of {0}", nameOf(dtype));
  auto total = [&](Value own, Value added) {
    return node.emit().scatter(Reduction::Sum, own, added, indices, axes);
  };
  DType wide = isFloat(dtype) ? DType::F64 : isSigned(dtype) ? DType::I64 : DType::U64;
  data = node.emit().cast(data, wide);
  updates = node.emit().cast(updates, wide);
  Value counts =
      total(filled(node, wide, shapeOf(data), 1), filled(node, wide, shapeOf(updates), 1));
  Value countsOfUpdates = node.emit().gather(counts, indices, axes, shapeOf(updates));
  auto totalOf = [&](ScalarFn fn) {
    return total(node.map(fn, {data, counts}), node.map(fn, {updates, countsOfUpdates}));
  };
  // Dividing each term first keeps a sum from overflowing where the mean does not.
  Value shares = totalOf(Div);
  if (isFloat(dtype)) {
    Value mean = node.map(Div, {total(data, updates), counts});
    Value isFinite = node.map(Less, {node.map(Abs, {mean}), INFINITY});
    return node.emit().cast(node.map(Select, {isFinite, mean, shares}), dtype);
  }
  Value rest = totalOf(Rem);
  rest = node.map(Div, {node.map(Sub, {rest, node.map(Mod, {rest, counts})}), counts});
  return node.emit().cast(node.map(Add, {shares, rest}), dtype);
}

/// With the node's attribute 'reduction'. A narrow type is joined in its wide one, and rounds once.
static Value scatter(Node &node, Value updates, ArrayRef<Value> indices, ArrayRef<int64_t> axes) {
  Value data = node.input(0);
  StringRef name = node.choiceAttr("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (name == "mean")
    return scatterMean(node, updates, indices, axes);
  if (name == "none")
    return node.emit().scatter(std::nullopt, data, updates, indices, axes);
  Reduction kind = name == "add"   ? Reduction::Sum
                   : name == "mul" ? Reduction::Product
                   : name == "max" ? Reduction::Max
                                   : Reduction::Min;
  DType dtype = dtypeOf(data), wide = widened(dtype);
  if (dtype == DType::Bool)
    kind = kind == Reduction::Sum || kind == Reduction::Max ? Reduction::Max : Reduction::Min;
  return node.emit().cast(node.emit().scatter(kind, node.emit().cast(data, wide),
                                              node.emit().cast(updates, wide), indices, axes),
                          dtype);
}

static Value importScatterElements(Node &node) {
  Value data = node.input(0), indices = node.input(1);
  Axes axes = axesOfElements(node, data, indices);
  return scatter(
      node,
      node.conform(node.input(2), shapeOf(indices), "the updates and the indices differ in shape"),
      indices, axes);
}

static Value importScatterND(Node &node) {
  Indexing indexing = indexingByCoordinates(node, node.input(0), node.input(1), /*batch=*/0);
  return scatter(node,
                 node.conform(node.input(2), indexing.shape,
                              format("the updates must have the shape [{0}]",
                                     llvm::iterator_range(indexing.shape))),
                 indexing.indices, indexing.axes);
}

/// Writes new entries into a cache, at each batch's own position.
static Value importTensorScatter(Node &node) {
  Value cache = node.input(0), update = node.input(1);
  int64_t axis = node.axisAttr("axis", cache, /*fallback=*/-2);
  check(axis > 0 && rankOf(update) == rankOf(cache), "'axis' cannot be 0, nor the ranks differ");
  Shape shape(shapeOf(cache));
  Dim capacity = std::exchange(shape[axis], shapeOf(update)[axis]);
  update = node.conform(update, shape, "the update and the cache differ outside 'axis'");
  Value positions = indicesAlong(node, shape, axis);
  if (Value starts = node.optionalInput(2)) {
    starts = node.conform(starts, shape[0], "'write_indices' needs one element for each batch");
    positions = node.map(Add, {positions, withTrailingAxes(node, starts, rankOf(cache) - 1)});
  }
  if (node.choiceAttr("mode", {"linear", "circular"}) == "circular")
    positions = node.map(Mod, {positions, node.scalar(max(capacity, 1))});
  Axes axes = axisRange(0, rankOf(cache));
  axes[axis] = -1;
  return node.emit().scatter(std::nullopt, cache, update, positions, axes);
}

template <Reduction Kind>
static Value importCumulative(Node &node) {
  Value x = node.input(0);
  Dim given = node.values().read(node.scalarInput(1, "'axis'")).front();
  int64_t axis = normalizeAxis(node.values().specialize(given, "'axis'"), rankOf(x));
  bool isBackward = node.flagAttr("reverse");
  if (isBackward)
    x = reversed(node, x, axis);
  if (node.flagAttr("exclusive")) {
    Shape before(rankOf(x), Dim(0)), after = before;
    before[axis] = 1, after[axis] = -1;
    x = node.emit().pad(x, node.emit().scalar(dtypeOf(x), Kind == Reduction::Product), before,
                        after);
  }
  x = node.emit().scan(Kind, x, axis);
  return isBackward ? reversed(node, x, axis) : x;
}

OpFamily scatteringOps() {
  return {
      {"CumProd", inFloat32<importCumulative<Reduction::Product>>},
      {"CumSum", inFloat32<importCumulative<Reduction::Sum>>},
      {"Scatter", importScatterElements},
      {"ScatterElements", importScatterElements},
      {"ScatterND", importScatterND},
      {"TensorScatter", importTensorScatter},
  };
}

} // namespace glassine
