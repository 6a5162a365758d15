#include "import/Node.h"

#include "import/Limits.h"

namespace glassine {

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  check(axis >= -rank && axis < rank, "axis {0} is out of range for rank {1}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Axes normalizeAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Axes result;
  for (int64_t axis : axes) {
    check(!llvm::is_contained(result, normalizeAxis(axis, rank)), "axis {0} is listed twice", axis);
    result.push_back(normalizeAxis(axis, rank));
  }
  return result;
}

//===--- Operands ---------------------------------------------------------------------------===//

Value Node::scalarInput(size_t index, StringRef what) {
  Value value = optionalInput(index);
  if (!value)
    return value;
  assumed.require(isEqual(product(shapeOf(value)), 1), format("{0} must have one element", what));
  return emit().reshape(value, {});
}

Shape Node::extentsInput(size_t index) {
  Shape shape = known.read(input(index));
  check(std::ssize(shape) <= limits::maxRank, "the rank {0} is above the limit of {1}",
        shape.size(), limits::maxRank);
  for (Dim &dim : shape)
    dim = extent(dim, "a size is negative");
  return known.abbreviate(shape);
}

std::optional<Shape> Node::dims(StringRef name, size_t index) {
  if (hasAttr(name))
    return toDims(intsAttr(name));
  if (Value value = optionalInput(index))
    return known.read(value);
  return std::nullopt;
}

std::optional<Extents> Node::integers(StringRef name, size_t index) {
  std::optional<Shape> list = dims(name, index);
  if (!list)
    return std::nullopt;
  std::string what = format("'{0}'", name);
  // All the dims are reported at once, so that the error lists every input that is needed.
  if (llvm::any_of(*list, [&](const Dim &dim) { return assumed.isOpaque(dim); }))
    known.needValuesOf(*list, what);
  return llvm::map_to_vector<4>(*list, [&](const Dim &dim) { return known.specialize(dim, what); });
}

void Node::widenInputs() {
  for (Value &operand : operands)
    if (operand)
      operand = emit().cast(operand, widened(dtypeOf(operand)));
}

//===--- Agreement --------------------------------------------------------------------------===//

Dim Node::unify(const Dim &a, const Dim &b, StringRef reason) {
  assumed.require(isEqual(a, b), reason);
  auto cost = [&](const Dim &dim) { return std::pair(assumed.isOpaque(dim), dim.complexity()); };
  // A fixed choice between equally simple dims lets later ops find their operands in agreement.
  return cost(a) < cost(b) || (cost(a) == cost(b) && Dim::compare(a, b) <= 0) ? a : b;
}

Value Node::conform(Value input, ArrayRef<Dim> shape, StringRef reason) {
  if (shapeOf(input).size() != shape.size())
    throw ModelError(reason.str());
  for (auto [actual, wanted] : llvm::zip(shapeOf(input), shape))
    assumed.require(isEqual(actual, wanted), reason);
  return emit().reshape(input, shape, /*sameAxes=*/true);
}

Value Node::conformAxis(Value input, int64_t axis, const Dim &extent, StringRef reason) {
  Shape shape(shapeOf(input));
  shape[axis] = extent;
  return conform(input, shape, reason);
}

Dim Node::extent(const Dim &dim, StringRef reason) {
  assumed.require(isAtMost(0, dim), reason);
  return dim.range().low == INT64_MIN && dim.isSymbol() ? max(dim, 0) : dim;
}

Dim Node::quotient(const Dim &dim, const Dim &divisor, StringRef reason) {
  Dim result = floorDiv(dim, divisor);
  assumed.require(isEqual(result * divisor, dim), reason);
  return result;
}

//===--- Broadcasting -----------------------------------------------------------------------===//

/// Zero exactly where `dim` is `a` or `b`.
static Dim distanceToEither(const Dim &dim, const Dim &a, const Dim &b) {
  return min(max(dim - a, a - dim), max(dim - b, b - dim));
}

Dim Node::broadcastDims(const Dim &a, const Dim &b) {
  if (a == b || b == 1)
    return a;
  if (a == 1)
    return b;
  std::string reason = format("dimensions {0} and {1} do not broadcast", a, b);
  // A witness cannot confirm a guess about an opaque dim, and that guess may be the very one that
  // failed. So a variant handles both cases.
  if (assumed.hasWitness() && (assumed.isOpaque(a) || assumed.isOpaque(b))) {
    Dim result = a.isConstant() ? a : b.isConstant() ? b : max(a, b) * min(min(a, b), 1);
    for (const Dim &dim : {a, b})
      assumed.require(isEqual(distanceToEither(dim, 1, result), 0), reason);
    return known.abbreviate(result).front();
  }
  if (!assumed.predict(isEqual(a, b), /*likely=*/true)) {
    for (auto [one, other] : {std::tie(a, b), std::tie(b, a)}) {
      if (assumed.predict(isEqual(one, 1), /*likely=*/true)) {
        assumed.require(isEqual(one, 1), reason);
        return other;
      }
    }
  }
  return unify(a, b, reason);
}

Value Node::stretch(Value input, int64_t axis, const Dim &target) {
  Shape shape(shapeOf(input)), indexShape(rankOf(input) - axis, Dim(1));
  Value last = scalar(shape[axis] - 1);
  indexShape.front() = shape[axis] = target;
  Axes axes = axisRange(0, rankOf(input));
  axes[axis] = -1;
  return emit().gather(input, emit().map(ScalarFn::Min, {emit().iota(indexShape, 0), last}), axes,
                       shape);
}

void Node::prepareBroadcast(llvm::MutableArrayRef<Value> inputs, size_t ignored) {
  auto shapes = llvm::map_to_vector(inputs, [](Value input) { return Shape(shapeOf(input)); });
  // Axes are counted from the innermost here, as broadcasting aligns them.
  auto at = [](Shape &shape, size_t axis) -> Dim & { return shape[shape.size() - 1 - axis]; };
  Shape result;
  for (Shape &shape : shapes) {
    result.resize(std::max(result.size(), shape.size()), 1);
    for (size_t axis = ignored; axis < shape.size(); ++axis)
      result[axis] = broadcastDims(result[axis], at(shape, axis));
  }
  for (auto [input, shape] : llvm::zip(inputs, shapes)) {
    for (size_t axis = ignored; axis < shape.size(); ++axis) {
      Dim &dim = at(shape, axis);
      if (dim == 1 || dim == result[axis])
        continue;
      bool matches = assumed.proves(isEqual(dim, result[axis]));
      bool isOne = !matches && assumed.proves(isEqual(dim, 1));
      if (!matches && !isOne)
        input = stretch(input, rankOf(input) - 1 - static_cast<int64_t>(axis), result[axis]);
      dim = isOne ? 1 : result[axis];
    }
    input = emit().reshape(input, shape, /*sameAxes=*/true);
  }
}

Value Node::expand(Value input, ArrayRef<Dim> shape) {
  Shape target(shape);
  // A size that is only read at run time is as likely to be 1 as to match, and either will do.
  for (auto [size, dim] : llvm::zip(llvm::reverse(target), llvm::reverse(shapeOf(input)))) {
    if (assumed.isOpaque(size) && dim.isConstant() && dim != 1) {
      assumed.require(isEqual(distanceToEither(size, 1, dim), 0),
                      format("a size is neither 1 nor {0}", dim));
      size = dim;
    }
  }
  // The stand-in only carries the shape, and is erased with the node's other unused ops.
  Value pair[] = {input, emit().broadcast(emit().scalar(DType::F32, 0), target)};
  prepareBroadcast(pair);
  return emit().broadcast(pair[0], shapeOf(pair[1]));
}

Value Node::map(ScalarFn fn, ArrayRef<Operand> inputs) {
  DType dtype{};
  for (const Operand &input : inputs)
    if (input.value)
      dtype = dtypeOf(input.value);
  auto values = llvm::map_to_vector(inputs, [&](const Operand &input) {
    return input.value ? input.value : emit().scalar(dtype, input.number);
  });
  prepareBroadcast(values);
  return emit().map(fn, values);
}

} // namespace glassine
