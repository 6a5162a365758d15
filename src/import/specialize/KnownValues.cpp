#include "import/specialize/KnownValues.h"

#include "import/Limits.h"
#include "interp/Cost.h"
#include "interp/Interpreter.h"

namespace glassine {

//===--- Following ops ----------------------------------------------------------------------===//

KnownValues::Dependence KnownValues::dependenceOf(Value value) const {
  return dependences.lookup_or(value, Dependence::Data);
}

KnownValues::Dependence KnownValues::dependenceOf(Operation *op) const {
  Dependence dependence = Dependence::Nothing;
  for (Value operand : op->getOperands())
    dependence = std::max(dependence, dependenceOf(operand));
  if (dependence == Dependence::Data || isa<ConstantOp>(op))
    return dependence;
  forEachDim(op, [&](const Dim &dim) {
    if (!dim.isConstant())
      dependence =
          std::max(dependence, assumptions.isOpaque(dim) ? Dependence::Data : Dependence::Shapes);
  });
  return dependence;
}

void KnownValues::notifyOperationInserted(Operation *op, mlir::OpBuilder::InsertPoint) {
  if (op->getNumResults() != 1 || isFlow(op))
    return;
  Value result = op->getResult(0);
  dependences[result] = dependenceOf(op);
  auto isSymbolic = [](Value value) { return hasSymbolicElements(typeOf(value)); };
  if (isConstant(result) || !isSymbolic(result) || !llvm::all_of(op->getOperands(), isSymbolic))
    return;
  std::vector<Elements> operands;
  for (Value operand : op->getOperands())
    operands.push_back(elementsOf(operand));
  Elements elements = evaluateSymbolically(op, operands, assumptions);
  symbolic[result] = std::move(elements);
}

void KnownValues::forget(Value value) {
  dependences.erase(value);
  symbolic.erase(value);
  evaluated.erase(value);
}

void KnownValues::erase(Operation *op) {
  forget(op->getResult(0));
  op->erase();
}

Elements KnownValues::elementsOf(Value value) {
  if (auto found = symbolic.find(value); found != symbolic.end())
    return found->second;
  Elements elements = unknownElements(value);
  if (std::optional<Tensor> tensor = constantOf(value))
    for (Element &element : elements)
      element.dim = tensor->integerAt(element.index);
  return elements;
}

std::optional<Shape> KnownValues::dimsOf(Value value) {
  if (!hasSymbolicElements(typeOf(value)))
    return std::nullopt;
  Shape dims;
  for (const Element &element : elementsOf(value)) {
    if (!element.dim)
      return std::nullopt;
    dims.push_back(*element.dim);
  }
  return dims;
}

//===--- Evaluating -------------------------------------------------------------------------===//

std::optional<Tensor> KnownValues::constantOf(Value value) {
  return isConstant(value) ? evaluate(value) : std::nullopt;
}

std::optional<Tensor> KnownValues::evaluate(Value value) {
  llvm::DenseMap<Value, Tensor> large;
  auto find = [&](Value wanted) -> const Tensor * {
    for (const auto *results : {&evaluated, &large})
      if (auto found = results->find(wanted); found != results->end())
        return &found->second;
    return nullptr;
  };
  int64_t budget = limits::maxEvaluatedElements;
  auto run = [&](Operation *op) -> Tensor {
    std::vector<Tensor> operands;
    for (Value operand : op->getOperands())
      if (!operands.emplace_back(*find(operand)))
        return {};
    // Subtracting more sizes from a spent budget could overflow it.
    if (budget < 0)
      return {};
    try {
      budget -= elementCount(assumptions.witness()(shapeOf(op->getResult(0))));
      if (budget < 0 || !costOf(op, assumptions.witness()).isAffordable())
        return {};
      return evaluateOp(op, operands, assumptions.witness());
    } catch (const RunError &) {
      return {};
    }
  };

  for (SmallVector<Value> pending{value}; !pending.empty();) {
    Value next = pending.back();
    size_t depth = pending.size();
    if (!find(next))
      for (Value operand : next.getDefiningOp()->getOperands())
        if (!find(operand))
          pending.push_back(operand);
    if (pending.size() > depth)
      continue;
    pending.pop_back();
    if (!find(next)) {
      Tensor result = run(next.getDefiningOp());
      (result.size() <= limits::maxSymbolicElements ? evaluated : large)[next] = result;
    }
  }
  return *find(value) ? std::optional(*find(value)) : std::nullopt;
}

//===--- Symbols for the rest ---------------------------------------------------------------===//

void KnownValues::restore(Snapshot before) {
  while (reusable.read.size() > before.read)
    reusable.read.pop_back();
  while (reusable.abbreviations.size() > before.abbreviations)
    reusable.abbreviations.pop_back();
}

Dim KnownValues::readElement(Value source, int64_t index) {
  if (auto *found = reusable.read.find({source, index}); found != reusable.read.end())
    return found->second;
  std::string name = nameOf(source).empty() ? "size" : nameOf(source).str();
  if (product(shapeOf(source)) != 1)
    name += format("_{0}", index);
  Dim symbol =
      assumptions.newSymbol(name, dtypeOf(source) == DType::Bool ? Range{0, 1} : Range::any());
  cursor.emit().readDim(symbol, cursor.emit().cast(source, DType::I64), index);
  reusable.read[{source, index}] = symbol;
  sourcesOfSymbols[symbol] = source;

  if (dependenceOf(source) == Dependence::Data) {
    assumptions.markOpaque(symbol);
  } else if (assumptions.hasWitness()) {
    if (std::optional<Tensor> tensor = evaluate(source))
      assumptions.witness().bind(symbol, tensor->integerAt(index));
    else
      assumptions.markOpaque(symbol);
  }
  return symbol;
}

Shape KnownValues::read(Value value) {
  Extents extents;
  for (const Dim &dim : shapeOf(value))
    extents.push_back(specialize(dim, "the length of a list of sizes or axes"));
  if (elementCount(extents) > limits::maxListElements)
    fail<ModelError>("a list of sizes or axes has more than {0} elements", limits::maxListElements);
  Shape dims;
  for (const Element &element : elementsOf(cursor.emit().reshape(value, toDims(extents))))
    dims.push_back(element.dim ? *element.dim : readElement(element.source, element.index));
  return dims;
}

Dim KnownValues::symbolFor(const Dim &extent) {
  if (auto *found = reusable.abbreviations.find(extent); found != reusable.abbreviations.end())
    return found->second;
  Dim symbol = assumptions.newSymbol("size", {0, extent.range().high});
  Value source = cursor.emit().dims(extent, {});
  cursor.emit().readDim(symbol, source, 0);
  sourcesOfSymbols[symbol] = source;
  if (assumptions.isOpaque(extent))
    assumptions.markOpaque(symbol);
  else if (std::optional<int64_t> value = assumptions.witness().lookup(extent))
    assumptions.witness().bind(symbol, *value);
  return reusable.abbreviations[extent] = symbol;
}

Shape KnownValues::abbreviate(ArrayRef<Dim> shape) {
  Shape result;
  int64_t termsOfProduct = 1;
  for (const Dim &dim : shape) {
    int64_t terms = std::max<int64_t>(std::ssize(dim.terms()) + (dim.constantTerm() != 0), 1);
    bool isLong = dim.complexity() > limits::maxDimComplexity ||
                  termsOfProduct * terms > limits::maxShapeTerms;
    result.push_back(isLong ? symbolFor(dim) : dim);
    termsOfProduct *= isLong ? 1 : terms;
  }
  return result;
}

//===--- Specialising -----------------------------------------------------------------------===//

int64_t KnownValues::specialize(const Dim &dim, StringRef what) {
  if (assumptions.isOpaque(dim))
    needValuesOf(dim, what);
  std::optional<int64_t> value = assumptions.witness().lookup(dim);
  if (!value)
    fail<NeedsInputs>("{0}: {1} must be known to compile, but is {2}\n"
                      "  hint: fix the inputs' dimensions with --dim or --shape",
                      describe(blamedNode(cursor.origin)), what, dim);
  if (!dim.isConstant())
    assumptions.require(isEqual(dim, *value), format("compiled for one value of {0}", what));
  return *value;
}

Tensor KnownValues::specialize(Value value, StringRef what) {
  if (std::optional<Tensor> tensor = constantOf(value))
    return *tensor;
  needValuesOf(SmallVector<Value>{value}, what);
}

void KnownValues::needValuesOf(ArrayRef<Dim> dims, StringRef what) {
  SmallVector<Value> sources;
  for (const Dim &dim : dims)
    dim.forEachSymbol([&](const Dim &symbol) {
      // A loop's own symbols have no source.
      if (auto found = sourcesOfSymbols.find(symbol); found != sourcesOfSymbols.end())
        sources.push_back(found->second);
    });
  needValuesOf(std::move(sources), what);
}

void KnownValues::needValuesOf(SmallVector<Value> pending, StringRef what) {
  std::map<unsigned, std::string> byPosition;
  llvm::DenseSet<Value> seen;
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (dependenceOf(value) != Dependence::Data || !seen.insert(value).second)
      continue;
    if (auto argument = dyn_cast<mlir::BlockArgument>(value)) {
      if (llvm::isa_and_present<GraphOp>(argument.getOwner()->getParentOp()))
        byPosition[argument.getArgNumber()] = nameOf(argument);
      continue;
    }
    forEachValueUsed(value.getDefiningOp(), [&](Value used) { pending.push_back(used); });
    forEachDim(value.getDefiningOp(), [&](const Dim &dim) {
      dim.forEachSymbol([&](const Dim &symbol) {
        if (auto found = sourcesOfSymbols.find(symbol); found != sourcesOfSymbols.end())
          pending.push_back(found->second);
      });
    });
  }
  if (byPosition.empty())
    fail<ModelError>("{0} must be known to compile, but cannot be computed before the run", what);
  std::vector<std::string> names;
  for (const auto &[position, name] : byPosition)
    names.push_back(name);
  throw NeedsInputs(format("{0}: {1} must be known to compile, but depends on the values of "
                           "'{2}'\n  hint: make an input a constant with --bind {3}=FILE",
                           describe(blamedNode(cursor.origin)), what, llvm::join(names, "', '"),
                           names.front()),
                    names);
}

} // namespace glassine
