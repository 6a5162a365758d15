// The graph's inputs and outputs. Importer.cpp has what lies between.

#include "import/Import.h"

#include "import/Importer.h"
#include "import/Limits.h"
#include "import/model/Protos.h"

#include "llvm/ADT/ScopeExit.h"

namespace glassine {

static void checkNames(const Signature &signature, const Specialization &specialization) {
  std::set<std::string> inputs, dims;
  for (const Declaration &input :
       llvm::concat<const Declaration>(signature.inputs, signature.overridable)) {
    inputs.insert(input.name);
    for (const DeclaredDim &dim : input.shape.value_or(std::vector<DeclaredDim>()))
      if (!dim.name.empty())
        dims.insert(dim.name);
  }
  auto requireAll = [](const auto &names, const std::set<std::string> &known, StringRef kind) {
    for (const std::string &name : names)
      if (!known.contains(name))
        fail<InputError>("the model has no {0} '{1}'; it has {2}", kind, name,
                         known.empty() ? "none" : "'" + llvm::join(known, "', '") + "'");
  };
  requireAll(llvm::make_first_range(specialization.dims), dims, "named dimension");
  requireAll(llvm::make_first_range(specialization.shapes), inputs, "input");
  requireAll(llvm::make_first_range(specialization.bound), inputs, "input");
  requireAll(specialization.keptInputs, inputs, "input");
  for (const auto &[name, value] : specialization.dims)
    if (value < 0)
      fail<InputError>("the dimension '{0}' cannot be {1}", name, value);
}

/// Throws `InputError` unless the input may have that type.
static void checkFits(const Declaration &input, DType dtype, ArrayRef<int64_t> shape) {
  auto fits = [](const DeclaredDim &dim, int64_t extent) {
    return dim.value.value_or(extent) == extent;
  };
  if (input.dtype != dtype || llvm::any_of(shape, [](int64_t extent) { return extent < 0; }) ||
      (input.shape && !llvm::equal(*input.shape, shape, fits)))
    fail<InputError>("input '{0}' is {1}, but the model wants {2}", input.name,
                     describeType(dtype, shape), input.describeType());
}

static const Extents *findShape(const InputShapes &shapes, const std::string &name) {
  auto found = shapes.find(name);
  return found == shapes.end() ? nullptr : &found->second;
}

namespace {
/// Settles the inputs' types, and makes their symbols.
class InputTypes {
public:
  InputTypes(const Signature &signature, const Specialization &specialization,
             Assumptions &assumptions)
      : specialization(specialization), assumptions(assumptions) {
    // The user's names come before any that are made up.
    for (const Declaration &input :
         llvm::concat<const Declaration>(signature.inputs, signature.overridable))
      for (const DeclaredDim &dim : input.shape.value_or(std::vector<DeclaredDim>()))
        assumptions.reserveName(dim.name);
  }

  /// The declaration, with the dims that the specialization fixes.
  Declaration refine(Declaration input) const {
    if (!input.dtype)
      fail<ModelError>("input '{0}' has {1}", input.name,
                       input.onnxType.empty() ? "no type"
                                              : "the unsupported type " + input.onnxType);
    if (input.shape)
      for (DeclaredDim &dim : *input.shape)
        if (auto fixed = specialization.dims.find(dim.name); fixed != specialization.dims.end())
          dim.value = fixed->second;
    if (const Extents *shape = findShape(specialization.shapes, input.name)) {
      checkFits(input, *input.dtype, *shape);
      input.shape.emplace();
      for (int64_t extent : *shape)
        input.shape->push_back({extent});
    }
    return input;
  }

  Shape shapeOf(const Declaration &input) {
    const Extents *seen =
        specialization.witness ? findShape(*specialization.witness, input.name) : nullptr;
    if (seen)
      checkFits(input, *input.dtype, *seen);
    else if (!input.shape)
      fail<NeedsInputs>("input '{0}' has no declared rank\n  hint: give it with --shape",
                        input.name);
    std::vector<DeclaredDim> dims =
        input.shape ? *input.shape : std::vector<DeclaredDim>(seen->size());
    if (std::ssize(dims) > limits::maxRank)
      fail<ModelError>("input '{0}' has rank {1}, above the limit of {2}", input.name, dims.size(),
                       limits::maxRank);
    Shape shape;
    for (auto [axis, dim] : llvm::enumerate(dims)) {
      std::optional<int64_t> extent = seen ? std::optional((*seen)[axis]) : std::nullopt;
      // Paddle's converter names every open dim '?'.
      shape.push_back(dim.value ? Dim(*dim.value)
                      : dim.name.empty() || dim.name == "?"
                          ? assumptions.newSymbol(format("{0}_{1}", input.name, axis))
                          : namedSymbol(dim.name, extent));
      if (extent && !dim.value)
        assumptions.witness().bind(shape.back(), *extent);
    }
    try {
      elementCount(llvm::map_to_vector(dims, [](auto &dim) { return dim.value.value_or(1); }));
    } catch (const Error &error) {
      fail<ModelError>("input '{0}': {1}", input.name, error.what());
    }
    return shape;
  }

private:
  /// Dims of one name are one symbol, unless the witness gives them different values.
  Dim namedSymbol(const std::string &name, std::optional<int64_t> extent) {
    Shape &symbols = symbolsByName[name];
    for (const Dim &symbol : symbols)
      if (!extent || assumptions.witness().lookup(symbol).value_or(*extent) == *extent)
        return symbol;
    return symbols.emplace_back(symbols.empty() ? Dim::symbol(name) : assumptions.newSymbol(name));
  }

  const Specialization &specialization;
  Assumptions &assumptions;
  llvm::StringMap<Shape> symbolsByName;
};
} // namespace

static Value importBound(Importer &importer, const Tensor &tensor, const onnx::TypeProto &type,
                         StringRef name) {
  if (!isList(tensor.dtype()))
    return importer.emitTensor(tensor, name);
  check(tensor.dtype() != DType::Map, "input '{0}' is a map, which cannot be made a constant",
        name);
  SmallVector<Value> items;
  for (const Tensor &item : tensor.items())
    items.push_back(importBound(importer, item.copy(),
                                type.has_sequence_type() ? type.sequence_type().elem_type()
                                                         : type.optional_type().elem_type(),
                                name));
  return importer.emitList(Contents::none(notationOf(type), declaredContents(type).dtype), items);
}

/// Makes a block argument or a constant of each input that is not left to its initializer.
static Importer::NamedValues importInputs(Importer &importer, mlir::Block &block,
                                          const Model &model,
                                          const Specialization &specialization) {
  MLIRContext *context = importer.cursor.builder.getContext();
  const Signature &signature = model.signature();
  llvm::StringSet<> required;
  for (const Declaration &input : signature.inputs)
    required.insert(input.name);

  InputTypes types(signature, specialization, importer.assumptions);
  Importer::NamedValues inputs;
  for (const onnx::ValueInfoProto &info : model.proto().graph().input()) {
    const std::string &name = info.name();
    auto bound = specialization.bound.find(name);
    if (!required.contains(name) && !specialization.keptInputs.contains(name) &&
        bound == specialization.bound.end())
      continue;
    Declaration input = types.refine(declarationOf(info));
    Location origin = withName(importer.cursor.origin, name);
    Value value;
    if (bound != specialization.bound.end()) {
      checkFits(input, bound->second.dtype(), bound->second.shape());
      // A copy, since the caller's memory may change before the constant is read.
      value = importBound(importer, bound->second.copy(), info.type(), name);
      value.setLoc(origin);
    } else if (isList(*input.dtype)) {
      value = block.addArgument(TensorType::get(context, {}, *input.dtype), origin);
      Contents &contents = importer.lists[value] = declaredContents(info.type());
      if (const Extents *seen =
              specialization.witness ? findShape(*specialization.witness, name) : nullptr)
        contents.shape.emplace(seen->size(), Contents::anyExtent);
    } else {
      value =
          block.addArgument(TensorType::get(context, types.shapeOf(input), *input.dtype), origin);
    }
    inputs.emplace_back(name, value);
  }
  return inputs;
}

/// Callers may size their buffers by the outputs' declarations. Nothing depends on those of other
/// tensors, which exporters often leave stale, so they are never checked.
static void warnOfWrongShapes(ArrayRef<Declaration> declarations, ArrayRef<Value> outputs,
                              const ImportListener &listener) {
  auto fits = [](const DeclaredDim &wanted, const Dim &dim) {
    return !wanted.value || !dim.isConstant() || dim == *wanted.value;
  };
  std::vector<std::string> wrong;
  for (auto [declared, value] : llvm::zip(declarations, outputs))
    if (declared.shape && !llvm::equal(*declared.shape, shapeOf(value), fits))
      wrong.push_back(format("'{0}' as {1}, but it is {2}", declared.name, declared.describeType(),
                             typeOf(value).describe()));
  if (!wrong.empty() && listener.warn)
    listener.warn(
        format("the model declares {0}{1}\n"
               "  hint: size buffers by the real shape, or correct the declaration",
               wrong.front(),
               wrong.size() > 1 ? format(" (and {0} more outputs)", wrong.size() - 1) : ""));
}

/// `guesses` gets the open guesses, even if import fails, unless it fails by reaching a limit.
static mlir::OwningOpRef<mlir::ModuleOp> importOnce(MLIRContext &context, const Model &model,
                                                    const Specialization &specialization,
                                                    const ImportListener &listener,
                                                    std::vector<Guess> &guesses) {
  const Signature &signature = model.signature();
  checkNames(signature, specialization);

  mlir::OpBuilder builder(&context);
  Location nowhere = builder.getUnknownLoc();
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(nowhere);
  builder.setInsertionPointToEnd(module->getBody());
  auto graph =
      GraphOp::create(builder, nowhere, "main", builder.getArrayAttr({}), builder.getArrayAttr({}));
  mlir::Block &block = graph.getBodyRegion().emplaceBlock();

  Importer importer(&context, block, model, specialization, listener);
  auto noteGuesses = llvm::make_scope_exit([&] {
    if (!importer.isExhausted())
      guesses = importer.assumptions.openGuesses();
  });
  auto portFor = [&](StringRef name, Value value) {
    return PortAttr::get(&context, name, typeOf(value),
                         isList(dtypeOf(value)) ? importer.contentsOf(value).notation : "");
  };
  Importer::NamedValues inputs = importInputs(importer, block, model, specialization);
  SmallVector<Value> outputs = importer.importGraph(model.proto().graph(), inputs);
  if (outputs.empty())
    throw ModelError("the model has no outputs");
  for (auto [declared, value] : llvm::zip(signature.outputs, outputs))
    if (declared.dtype == DType::Optional && dtypeOf(value) != DType::Optional)
      value = importer.emitOptional(value);
  ReturnOp::create(importer.cursor.builder, nowhere, outputs);

  SmallVector<Attribute> inputPorts, outputPorts;
  for (const auto &[name, value] : inputs)
    if (isa<mlir::BlockArgument>(value))
      inputPorts.push_back(portFor(name, value));
  for (auto [declared, value] : llvm::zip(signature.outputs, outputs)) {
    bool isOpen = declared.onnxType.empty() || declared.onnxType == "tensor(undefined)";
    if (!isOpen && declared.dtype != dtypeOf(value))
      fail<ModelError>("output '{0}' is declared as {1}, but is {2}", declared.name,
                       declared.describeType(), typeOf(value).describe());
    outputPorts.push_back(portFor(declared.name, value));
  }
  // After an assumption, such as which branch is taken, the shapes may be those of no real run.
  if (!importer.assumptions.hasAssumedShapes())
    warnOfWrongShapes(signature.outputs, outputs, listener);
  graph.setInputsAttr(builder.getArrayAttr(inputPorts));
  graph.setOutputsAttr(builder.getArrayAttr(outputPorts));
  return module;
}

// A guess about data may give a tensor a rank that later nodes cannot take. So a failed import is
// tried again with other guesses, by a depth-first search that reverses the last one first.
mlir::OwningOpRef<mlir::ModuleOp> importModel(MLIRContext &context, const Model &model,
                                              const Specialization &specialization,
                                              const ImportListener &listener,
                                              const CustomOps &customOps) {
  constexpr size_t maxRetries = 16;
  context.loadDialect<GlDialect>();
  customOpsOf(&context) = customOps;
  Specialization trial = specialization;
  // Each reversed guess, with the number of open guesses that come before it.
  std::vector<std::pair<Guess, size_t>> reversed;
  std::exception_ptr first;
  for (size_t retries = 0;; ++retries) {
    std::vector<Guess> guesses;
    try {
      return importOnce(context, model, trial, listener, guesses);
    } catch (const NeedsInputs &) {
      throw;
    } catch (const Error &) {
      first = first ? first : std::current_exception();
    }
    if (guesses.empty() || retries == maxRetries)
      std::rethrow_exception(first);
    // Later guesses start afresh, since what failed after this one may work once it is reversed.
    for (; !reversed.empty() && reversed.back().second >= guesses.size(); reversed.pop_back())
      trial.refuted.erase(reversed.back().first);
    reversed.emplace_back(guesses.back(), guesses.size() - 1);
    trial.refuted.insert(guesses.back());
  }
}

} // namespace glassine
