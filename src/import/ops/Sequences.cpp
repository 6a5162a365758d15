// Sequences and optionals. Where their items are known, reading one is just that item, and the
// calls that would have built the list are left dead.

#include "import/Importer.h"
#include "import/Limits.h"
#include "import/ops/Ops.h"

namespace glassine {

static Contents emptySequence(DType dtype) {
  return Contents::none("seq(" + tensorNotation(dtype) + ")", dtype);
}

static Value importSequenceEmpty(Node &node) {
  return node.importer().emitList(emptySequence(node.dtypeAttr("dtype")), {});
}

static Value importSequenceConstruct(Node &node) {
  return node.importer().emitList(emptySequence(dtypeOf(node.input(0))), node.inputs());
}

static Value lengthOf(Node &node, Value list) {
  if (auto items = node.importer().contentsOf(list).items)
    return node.scalar(std::ssize(*items));
  return node.call({"list_length", {list}, {{DType::I64, {}}}}).front();
}

static Value importSequenceLength(Node &node) { return lengthOf(node, node.input(0)); }

static std::optional<Dim> positionOf(Node &node, size_t index) {
  Value position = node.scalarInput(index, "the position");
  return position ? std::optional(node.values().read(position).front()) : std::nullopt;
}

/// The place among known items, counted from the front, if it is known and is at most `last`.
static std::optional<int64_t> knownPlace(const Contents &contents, const Dim &position,
                                         int64_t past) {
  // Each edit copies the items, so a long chain of them would take quadratic time.
  if (!contents.items || !position.isConstant() ||
      std::ssize(*contents.items) > limits::maxKnownItems)
    return std::nullopt;
  int64_t length = std::ssize(*contents.items), place = position.constantTerm();
  if (place < -length || place >= length + past)
    return std::nullopt;
  return place < 0 ? place + length : place;
}

static Value importSequenceAt(Node &node) {
  return node.importer().emitItem(node.input(0), *positionOf(node, 1));
}

static Value importSequenceInsert(Node &node) {
  Importer &importer = node.importer();
  Value list = node.input(0), item = node.input(1);
  Contents before = importer.contentsOf(list), after = importer.withItem(before, item);
  Call call{"list_insert", {list, item}};
  std::optional<Dim> position = positionOf(node, 2);
  if (position)
    call.integers = {*position};
  else if (before.items)
    position = std::ssize(*before.items);
  if (auto place = position ? knownPlace(before, *position, /*past=*/1) : std::nullopt) {
    after.items = before.items;
    after.items->insert(after.items->begin() + *place, item);
  }
  return importer.emitListCall(call, after);
}

static Value importSequenceErase(Node &node) {
  Contents contents = node.importer().contentsOf(node.input(0));
  Dim position = positionOf(node, 1).value_or(-1);
  if (auto place = knownPlace(contents, position, /*past=*/0))
    contents.items->erase(contents.items->begin() + *place);
  else
    contents.items.reset();
  return node.importer().emitListCall(
      {.routine = "list_erase", .operands = {node.input(0)}, .integers = {position}}, contents);
}

static Value importSplitToSequence(Node &node) {
  using enum ScalarFn;
  Value x = node.input(0), split = node.optionalInput(1);
  int64_t axis = node.axisAttr("axis", x, /*fallback=*/0);
  Dim extent = shapeOf(x)[axis];
  bool keepsAxis = split || node.flagAttr("keepdims", true);
  check(!split || rankOf(split) <= 1, "'split' must be a scalar or a vector");

  Value lengths = split ? node.emit().cast(split, DType::I64) : nullptr;
  if (!split || rankOf(split) == 0) {
    Dim size = split ? node.values().read(split).front() : 1;
    node.assumptions().require(isAtMost(1, size), "'split' must be positive");
    size = max(size, 1);
    Value starts = node.map(Mul, {node.emit().iota(ceilDiv(extent, size), 0), node.scalar(size)});
    lengths = node.map(Min, {node.map(Sub, {node.scalar(extent), starts}), node.scalar(size)});
  }

  if (!provablyAtMost(shapeOf(lengths)[0], limits::maxKnownItems) ||
      !shapeOf(lengths)[0].isConstant()) {
    Contents contents{emptySequence(dtypeOf(x)).notation, dtypeOf(x), Shape(shapeOf(x))};
    (*contents.shape)[axis] = split ? Contents::anyExtent : 1;
    if (!keepsAxis)
      contents.shape->erase(contents.shape->begin() + axis);
    return node.importer().emitListCall(
        {.routine = "list_split", .operands = {x, lengths}, .integers = {axis, keepsAxis}},
        contents);
  }

  SmallVector<Value> items;
  Dim start = 0;
  Shape sizes = node.values().read(lengths);
  for (Dim &size : sizes)
    size = node.extent(size, "the size of a part is negative");
  for (const Dim &size : sizes)
    start = node.values().abbreviate(start + size).front();
  node.unify(std::exchange(start, 0), extent, "the sizes do not add up to the axis");
  for (const Dim &size : sizes) {
    items.push_back(keepsAxis ? sliceAxis(node, x, axis, start, size)
                              : pickAlong(node, x, axis, start));
    start = node.values().abbreviate(start + size).front();
  }
  return node.importer().emitList(emptySequence(dtypeOf(x)), items);
}

static Value importConcatFromSequence(Node &node) {
  Value list = node.input(0);
  Contents contents = node.importer().contentsOf(list);
  bool stacks = node.flagAttr("new_axis");
  if (contents.items && !contents.items->empty()) {
    int64_t axis = normalizeAxis(node.intAttr("axis"), rankOf(contents.items->front()) + stacks);
    for (Value &item : *contents.items) {
      Shape shape(shapeOf(item));
      check(axis <= std::ssize(shape), "ranks differ");
      shape.insert(shape.begin() + axis, stacks, 1);
      item = node.emit().reshape(item, shape);
    }
    return concatenate(node, *contents.items, axis);
  }

  Shape shape = node.importer().itemShape(list);
  int64_t axis = normalizeAxis(node.intAttr("axis"), std::ssize(shape) + stacks);
  shape.insert(shape.begin() + axis, stacks, 0);
  shape[axis] = node.sizeFromRun("size");
  return node.call({"list_join", {list}, {{contents.dtype, shape}}, {axis, stacks}}).front();
}

//===--- Optionals --------------------------------------------------------------------------===//

static Value importOptional(Node &node) {
  if (Value item = node.optionalInput(0))
    return node.importer().emitOptional(item);
  check(node.hasAttr("type"), "it needs an input or the attribute 'type'");
  Contents contents = node.typeAttr("type");
  contents.notation = "optional(" + contents.notation + ")";
  contents.isEmpty = !contents.shape;
  return node.importer().emitList(contents, {});
}

// From opset 18 on, these two take a plain value as an optional that holds it.

static Value importOptionalHasElement(Node &node) {
  Value optional = node.optionalInput(0);
  if (!optional || dtypeOf(optional) != DType::Optional)
    return node.emit().scalar(DType::Bool, optional ? 1 : 0);
  return node.emit().cast(lengthOf(node, optional), DType::Bool);
}

static Value importOptionalGetElement(Node &node) {
  Value optional = node.input(0);
  return dtypeOf(optional) == DType::Optional ? node.importer().emitItem(optional, 0) : optional;
}

OpFamily sequenceOps() {
  return {
      {"ConcatFromSequence", importConcatFromSequence},
      {"Optional", importOptional},
      {"OptionalGetElement", importOptionalGetElement},
      {"OptionalHasElement", importOptionalHasElement},
      {"SequenceAt", importSequenceAt},
      {"SequenceConstruct", importSequenceConstruct},
      {"SequenceEmpty", importSequenceEmpty},
      {"SequenceErase", importSequenceErase},
      {"SequenceInsert", importSequenceInsert},
      {"SequenceLength", importSequenceLength},
      {"SplitToSequence", importSplitToSequence},
  };
}

} // namespace glassine
