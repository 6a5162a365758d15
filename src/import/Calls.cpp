// The part of `Importer` that makes calls, and the strings and lists that only calls can make.

#include "import/Importer.h"
#include "import/Limits.h"
#include "interp/Interpreter.h"
#include "ir/ops/GraphOps.h"
#include "support/Error.h"

namespace glassine {

Dim Importer::sizeFromRun(StringRef name, Range range) {
  Dim symbol = assumptions.newSymbol(name, range);
  assumptions.markOpaque(symbol);
  undefinedSizes.insert(symbol);
  return symbol;
}

std::string Importer::newLabel() {
  // An initializer has no node, but a name.
  SmallVector<StringRef> names = namesOf(cursor.origin);
  std::string name = (names.empty() ? blamedNode(cursor.origin).getName() : names.front()).str();
  std::string label = name;
  while (!labelUses.try_emplace(label, 1).second)
    label = format("{0}#{1}", name, ++labelUses[name]);
  return label;
}

SmallVector<Value> Importer::resultsOf(Operation *flow) {
  SmallVector<Value> results;
  for (Value result : flow->getResults())
    results.push_back(ResultOp::create(cursor.builder, cursor.origin, result.getType(), result));
  if (!results.empty())
    for (const Dim &symbol : symbolsDefinedBy(flow))
      values.setSource(symbol, flow->getResult(0));
  return results;
}

/// The results of a call on small constants, unless it fails and so must be left to the run.
static std::optional<std::vector<Tensor>> callAtOnce(CallOp op, KnownValues &values) try {
  std::vector<Tensor> operands;
  for (Value operand : op.getInputs()) {
    std::optional<Tensor> known;
    if (values.isConstant(operand) &&
        provablyAtMost(product(shapeOf(operand)), limits::maxListElements))
      known = values.constantOf(operand);
    if (!known)
      return std::nullopt;
    operands.push_back(*known);
  }
  // The work of pooling a region follows from its corners, however few the elements.
  if (!constantValues(op.getIntegers()) || op.getRoutine().starts_with("roi_"))
    return std::nullopt;
  auto isSettled = [&](const Dim &dim) {
    return dim.isConstant() || llvm::is_contained(op.getSymbols(), dim);
  };
  auto leastOf = [](const Dim &dim) { return std::max<int64_t>(dim.constant().value_or(1), 1); };
  for (Value result : op.getResults())
    if (isReference(dtypeOf(result)) || !llvm::all_of(shapeOf(result), isSettled) ||
        elementCount(llvm::map_to_vector(shapeOf(result), leastOf)) > limits::maxListElements)
      return std::nullopt;
  Bindings sizes;
  return evaluateFlow(op, operands, sizes);
} catch (const Error &) {
  return std::nullopt;
}

SmallVector<Value> Importer::emitCall(const Call &call) {
  mlir::OpBuilder &builder = cursor.builder;
  SmallVector<mlir::Type> types;
  Shape symbols;
  for (const auto &[dtype, shape] : call.results) {
    types.push_back(TensorType::get(builder.getContext(), shape, dtype));
    for (const Dim &dim : shape)
      if (undefinedSizes.erase(dim))
        symbols.push_back(dim);
  }
  auto op = CallOp::create(
      builder, cursor.origin, types, newLabel(), call.routine, call.operands, call.integers,
      builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(call.texts)), symbols);
  std::optional<std::vector<Tensor>> known = call.isPure ? callAtOnce(op, values) : std::nullopt;
  if (!known)
    return resultsOf(op);
  op.erase();
  return llvm::map_to_vector(*known,
                             [&](const Tensor &tensor) { return cursor.emit().constant(tensor); });
}

Value Importer::emitTensor(const Tensor &tensor, StringRef name) {
  if (tensor.dtype() != DType::String)
    return cursor.emit().constant(Constant::of(cursor.builder.getContext(), tensor, name));
  Shape shape = toDims(tensor.shape());
  Call call{.routine = "texts", .results = {{DType::String, shape}}, .integers = shape};
  for (int64_t i = 0; i < tensor.size(); ++i)
    call.texts.push_back(tensor.stringAt(i).str());
  return emitCall(call).front();
}

Contents Importer::contentsOf(Value value) const {
  if (isList(dtypeOf(value)))
    return lists.at(value);
  return {tensorNotation(dtypeOf(value)), dtypeOf(value), Shape(shapeOf(value))};
}

Value Importer::emitList(const Contents &empty, ArrayRef<Value> items) {
  Contents contents = empty;
  for (Value item : items)
    contents = withItem(contents, item);
  contents.items = SmallVector<Value>(items);
  return emitListCall({.routine = "list", .operands = *contents.items}, contents);
}

Value Importer::emitListCall(Call call, const Contents &contents) {
  call.results = {{*dtypeOfNotation(contents.notation), {}}};
  Value list = emitCall(call).front();
  lists[list] = contents;
  return list;
}

Contents Importer::withItem(const Contents &list, Value item) const {
  Contents added = contentsOf(item);
  check(added.notation == list.itemNotation(), "{0} cannot be an item of {1}", added.notation,
        list.notation);
  added.notation = list.notation;
  return list.join(added);
}

Value Importer::emitOptional(Value item) {
  Contents contents = contentsOf(item);
  return emitList(Contents::none("optional(" + contents.notation + ")", contents.dtype), item);
}

/// Guesses the rank of an item, the commonest first, under guards that lead to other variants.
static int64_t guessRank(Importer &importer, Value list, const Dim &position) {
  if (!importer.assumptions.hasWitness())
    fail<NeedsInputs>("{0}: the rank of the items must be known to compile\n"
                      "  hint: declare their shape in the model",
                      describe(blamedNode(importer.cursor.origin)));
  Value found = importer.emitCall({"list_rank", {list}, {{DType::I64, {}}}, {position}}).front();
  Dim rank = importer.values.read(found).front();
  importer.assumptions.markOpaque(rank);
  constexpr int64_t commonest[] = {1, 2, 3, 4, 0};
  for (int64_t turn = 0; turn <= limits::maxRank; ++turn) {
    int64_t guess = turn < std::ssize(commonest) ? commonest[turn] : turn;
    if (importer.assumptions.decide(isEqual(rank, guess), /*likely=*/true,
                                    "compiled for an item of another rank"))
      return guess;
  }
  fail<ModelError>("an item's rank is above the limit of {0}", limits::maxRank);
}

static Shape shapeOfItem(Importer &importer, Value list, const Dim &position) {
  Contents contents = importer.contentsOf(list);
  check(!contents.isEmpty, "the {0} is empty", nameOf(dtypeOf(list)));
  if (!contents.shape)
    contents.shape.emplace(guessRank(importer, list, position), Contents::anyExtent);
  for (Dim &dim : *contents.shape)
    if (dim == Contents::anyExtent)
      dim = importer.sizeFromRun("size");
  return *contents.shape;
}

Value Importer::emitItem(Value list, const Dim &position) {
  Contents contents = contentsOf(list);
  if (std::optional<int64_t> at = position.constant(); at && contents.items) {
    int64_t length = std::ssize(*contents.items);
    if (*at >= -length && *at < length)
      return (*contents.items)[*at < 0 ? *at + length : *at];
  }
  Call call{.routine = "list_item", .operands = {list}, .integers = {position}};
  if (isList(*dtypeOfNotation(contents.itemNotation()))) {
    contents.notation = contents.itemNotation().str();
    contents.items.reset();
    return emitListCall(call, contents);
  }
  call.results = {{contents.dtype, shapeOfItem(*this, list, position)}};
  return emitCall(call).front();
}

Shape Importer::itemShape(Value list) { return shapeOfItem(*this, list, 0); }

} // namespace glassine
