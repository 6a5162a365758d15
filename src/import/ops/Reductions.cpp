#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

static Value reduce(Node &node, Reduction kind, Value x, ArrayRef<int64_t> axes) {
  return axes.empty() ? x : node.emit().reduce(kind, x, axes);
}

static Value applyKeepDims(Node &node, Value reduced, ArrayRef<int64_t> axes) {
  if (node.flagAttr("keepdims", true))
    return reduced;
  return node.emit().reshape(reduced, permute(shapeOf(reduced), otherAxes(rankOf(reduced), axes)));
}

//===--- Reduce* ----------------------------------------------------------------------------===//

using Formula = Value (*)(Node &node, Value x, ArrayRef<int64_t> axes);

template <Formula Compute>
static Value importReduce(Node &node) {
  Value x = node.input(0);
  Axes axes = node.integers("axes", 1).value_or(Axes());
  if (axes.empty() && !node.flagAttr("noop_with_empty_axes"))
    axes = axisRange(0, rankOf(x));
  for (int64_t &axis : axes)
    axis = normalizeAxis(axis, rankOf(x));
  llvm::sort(axes);
  axes.erase(llvm::unique(axes), axes.end());
  return applyKeepDims(node, Compute(node, x, axes), axes);
}

template <Reduction Kind>
static Value plain(Node &node, Value x, ArrayRef<int64_t> axes) {
  return reduce(node, Kind, x, axes);
}

/// A reduction whose formula needs floats. Integers go through it in float64, and are truncated.
template <Formula Compute>
static Value inFloats(Node &node, Value x, ArrayRef<int64_t> axes) {
  DType dtype = dtypeOf(x);
  Value wide = node.emit().cast(x, isFloat(dtype) ? widened(dtype) : DType::F64);
  return node.emit().cast(Compute(node, wide, axes), dtype);
}

template <int64_t P>
static Value norm(Node &node, Value x, ArrayRef<int64_t> axes) {
  return lpNorm(node, x, P, [&](Value terms) { return reduce(node, Reduction::Sum, terms, axes); });
}

static Value sumSquare(Node &node, Value x, ArrayRef<int64_t> axes) {
  return reduce(node, Reduction::Sum, node.map(Mul, {x, x}), axes);
}

static Value logSum(Node &node, Value x, ArrayRef<int64_t> axes) {
  return node.map(Log, {reduce(node, Reduction::Sum, x, axes)});
}

/// Taking out the maximum keeps exp from overflowing, but an infinite one would make NaN.
static Value logSumExp(Node &node, Value x, ArrayRef<int64_t> axes) {
  Value largest = reduce(node, Reduction::Max, x, axes);
  Value isFinite = node.map(Less, {node.map(Abs, {largest}), INFINITY});
  Value shift = node.map(Select, {isFinite, largest, 0});
  return node.map(Add, {logSum(node, node.map(Exp, {node.map(Sub, {x, shift})}), axes), shift});
}

//===--- Positions of extremes --------------------------------------------------------------===//

/// The first or last index of the extreme along `axis`, which stays. As in NumPy, a NaN is extreme.
static Value argExtreme(Node &node, Reduction kind, Value x, int64_t axis, bool last) {
  Value isExtreme = node.map(Equal, {x, node.emit().reduce(kind, x, axis)});
  if (isFloat(dtypeOf(x)))
    isExtreme = node.map(Or, {isExtreme, node.map(IsNaN, {x})});
  Value loser = node.scalar(last ? -1 : INT64_MAX);
  Value candidates = node.map(Select, {isExtreme, indicesAlong(node, shapeOf(x), axis), loser});
  return node.emit().reduce(last ? Reduction::Max : Reduction::Min, candidates, axis);
}

template <Reduction Kind>
static Value importArgExtreme(Node &node) {
  Value x = node.input(0);
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/0);
  node.assumptions().require(isAtMost(1, shapeOf(x)[axis]), "the axis is empty");
  return applyKeepDims(node, argExtreme(node, Kind, x, axis, node.flagAttr("select_last_index")),
                       axis);
}

//===--- Softmax and its kin ----------------------------------------------------------------===//

/// Before opset 13, these ops treat all dimensions from `axis` on as one.
static Axes softmaxAxes(Node &node, Value x) {
  if (node.opset() >= 13)
    return {node.axisAttr("axis", x, /*fallback=*/-1)};
  // Exporters leave the default on a vector, where it can only mean its one axis.
  return axisRange(node.axisAttr("axis", x, /*fallback=*/rankOf(x) > 1), rankOf(x));
}

template <bool IsLog>
static Value importSoftmax(Node &node) {
  return node.emit().softmax(node.input(0), softmaxAxes(node, node.input(0)), IsLog);
}

static Value importHardmax(Node &node) {
  Value x = node.input(0);
  Axes axes = softmaxAxes(node, x);
  int64_t axis = axes.front();
  Shape merged(shapeOf(x).take_front(axis));
  merged.push_back(product(permute(shapeOf(x), axes)));
  llvm::append_range(merged, shapeOf(x).drop_front(axes.back() + 1));
  Value first = argExtreme(node, Reduction::Max, node.emit().reshape(x, merged), axis, false);
  Value isFirst = node.map(Equal, {first, indicesAlong(node, merged, axis)});
  return node.emit().reshape(node.emit().cast(isFirst, dtypeOf(x)), shapeOf(x));
}

OpFamily reductionOps() {
  return {
      {"ArgMax", importArgExtreme<Reduction::Max>},
      {"ArgMin", importArgExtreme<Reduction::Min>},
      {"Hardmax", importHardmax},
      {"LogSoftmax", importSoftmax<true>},
      {"ReduceL1", importReduce<norm<1>>},
      {"ReduceL2", importReduce<inFloats<norm<2>>>},
      {"ReduceLogSum", importReduce<inFloats<logSum>>},
      {"ReduceLogSumExp", importReduce<inFloats<logSumExp>>},
      {"ReduceMax", importReduce<plain<Reduction::Max>>},
      {"ReduceMean", importReduce<plain<Reduction::Mean>>},
      {"ReduceMin", importReduce<plain<Reduction::Min>>},
      {"ReduceProd", importReduce<plain<Reduction::Product>>},
      {"ReduceSum", importReduce<plain<Reduction::Sum>>},
      {"ReduceSumSquare", inFloat32<importReduce<sumSquare>>},
      {"Softmax", importSoftmax<false>},
  };
}

} // namespace glassine
