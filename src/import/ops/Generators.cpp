#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

static Value importConstant(Node &node) {
  auto vector = [&]<typename T>(ArrayRef<T> values) {
    return node.emit().constant(Tensor::of<T>(std::ssize(values), values));
  };
  if (node.hasAttr("value"))
    return node.tensorAttr("value");
  if (node.hasAttr("value_float"))
    return node.emit().scalar(DType::F32, node.floatAttr("value_float"));
  if (node.hasAttr("value_floats"))
    return vector(ArrayRef<float>(node.floatsAttr("value_floats")));
  if (node.hasAttr("value_int"))
    return node.scalar(node.intAttr("value_int"));
  if (node.hasAttr("value_ints"))
    return vector(ArrayRef<int64_t>(node.intsAttr("value_ints")));
  if (node.hasAttr("value_string"))
    return node.constant(Tensor::ofStrings({}, node.stringAttr("value_string")));
  if (node.hasAttr("value_strings"))
    return node.strings(node.stringsAttr("value_strings"));
  throw ModelError("the attribute 'value' is missing");
}

static Value importConstantOfShape(Node &node) {
  Shape shape = node.extentsInput(0);
  if (!node.hasAttr("value"))
    return filled(node, DType::F32, shape, 0);
  Value value = node.tensorAttr("value");
  check(product(shapeOf(value)) == 1, "'value' must have one element");
  return node.emit().broadcast(node.emit().reshape(value, {}), shape);
}

static Value importShape(Node &node) {
  ArrayRef<Dim> shape = shapeOf(node.input(0));
  int64_t rank = std::ssize(shape);
  auto bound = [&](StringRef name, int64_t fallback) {
    int64_t axis = node.intAttr(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  shape = shape.take_front(bound("end", rank));
  shape = shape.drop_front(std::min(bound("start", 0), std::ssize(shape)));
  return node.emit().dims(shape, std::ssize(shape));
}

static Value importSize(Node &node) {
  Dim size = product(shapeOf(node.input(0)));
  node.assumptions().know(isAtMost(0, size));
  return node.scalar(size);
}

/// ceil((limit - start) / delta), which may be negative.
static Dim countSteps(Node &node, Value start, Value limit, Value delta) {
  KnownValues &values = node.values();
  if (isFloat(dtypeOf(start))) {
    Value steps = node.map(Ceil, {node.map(Div, {node.map(Sub, {limit, start}), delta})});
    return values.read(node.emit().cast(steps, DType::I64)).front();
  }
  auto wide = [&](Value value) { return node.emit().cast(value, DType::I64); };
  if (std::optional<Tensor> known = values.constantOf(delta)) {
    Dim step = known->integerAt(0), end = values.read(wide(limit)).front();
    check(step != 0, "'delta' is zero");
    return -floorDiv(values.read(wide(start)).front() - end, step);
  }
  Value distance = node.map(Sub, {wide(limit), wide(start)});
  Value shortfall = node.map(Mod, {node.map(Neg, {distance}), wide(delta)});
  return values.read(node.map(Div, {node.map(Add, {distance, shortfall}), wide(delta)})).front();
}

static Value importRange(Node &node) {
  Value start = node.scalarInput(0, "'start'"), limit = node.scalarInput(1, "'limit'");
  Value delta = node.scalarInput(2, "'delta'");
  Dim count = node.assumptions().greatest(countSteps(node, start, limit, delta), 0);
  Value steps = node.emit().cast(node.emit().iota(count, 0), dtypeOf(start));
  return node.map(Add, {node.map(Mul, {steps, delta}), start});
}

/// How far each element of the last two axes lies to the right of the diagonal.
static Value diagonalsOf(Node &node, ArrayRef<Dim> shape) {
  check(shape.size() >= 2, "the input needs at least two axes");
  ArrayRef<Dim> matrix = shape.take_back(2);
  return node.map(Sub, {indicesAlong(node, matrix, 1), indicesAlong(node, matrix, 0)});
}

static Value importEyeLike(Node &node) {
  Value x = node.input(0);
  check(rankOf(x) == 2, "the input must be a matrix");
  Value ones = node.map(Equal, {diagonalsOf(node, shapeOf(x)), node.scalar(node.intAttr("k"))});
  return node.emit().cast(ones, node.dtypeAttr("dtype", dtypeOf(x)));
}

static Value importTrilu(Node &node) {
  Value x = node.input(0), diagonals = diagonalsOf(node, shapeOf(x));
  Value k = node.optionalInput(1) ? node.scalarInput(1, "'k'") : node.scalar(0);
  Value isKept = node.flagAttr("upper", true) ? node.map(LessEqual, {k, diagonals})
                                              : node.map(LessEqual, {diagonals, k});
  return node.map(Select, {isKept, x, 0});
}

static Value importOneHot(Node &node) {
  Value indices = node.emit().cast(node.input(0), DType::I64);
  Value depth = node.emit().cast(node.scalarInput(1, "'depth'"), DType::I64);
  Value pair = node.conform(node.input(2), Dim(2), "'values' must be a vector of two elements");
  int64_t axis = normalizeAxis(node.intAttr("axis", -1), rankOf(indices) + 1);
  if (node.opset() >= 11)
    indices =
        node.map(Select, {node.map(Less, {indices, 0}), node.map(Add, {indices, depth}), indices});

  Shape shape(shapeOf(indices));
  shape.insert(shape.begin() + axis, 1);
  indices = node.emit().reshape(indices, shape);
  shape[axis] = node.extent(node.values().read(depth).front(), "'depth' is negative");
  Value isOn = node.map(Equal, {indices, indicesAlong(node, shape, axis)});
  return node.map(Select, {isOn, sliceAxis(node, pair, 0, 1, 1), sliceAxis(node, pair, 0, 0, 1)});
}

OpFamily generatorOps() {
  return {
      {"Constant", importConstant},
      {"ConstantOfShape", importConstantOfShape},
      {"EyeLike", importEyeLike},
      {"OneHot", importOneHot},
      {"Range", inFloat32<importRange>},
      {"Shape", importShape},
      {"Size", importSize},
      {"Trilu", importTrilu},
  };
}

} // namespace glassine
