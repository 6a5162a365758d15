#include "interp/Routines.h"

#include "support/Error.h"

namespace glassine {
namespace {

class OpInvocation final : public runtime::Invocation {
public:
  template <typename... Shared>
  OpInvocation(CallOp op, Bindings &bindings, Shared &...shared)
      : Invocation(shared...), results(op.getNumResults()), types(op.getResults()),
        symbols(op.getSymbols()), bindings(bindings) {}

  int32_t resultDType(size_t index) const override {
    return static_cast<int32_t>(dtypeOf(types[index]));
  }

  std::span<std::byte> resultBytes(size_t index, std::span<const int64_t> shape) override {
    TensorType type = typeOf(types[index]);
    ArrayRef<int64_t> extents(shape.data(), shape.size());
    for (auto [dim, extent] : llvm::zip(type.getShape(), extents))
      if (llvm::is_contained(symbols, dim))
        bindings.bind(dim, extent);
    if (extents.size() != type.getShape().size() || ArrayRef(bindings(type.getShape())) != extents)
      fail<GuardError>("it was not compiled for a result such as {0}",
                       describeType(type.getDtype(), extents));
    const Tensor &result = results[index] = Tensor::uninitialized(type.getDtype(), extents);
    return {result.data(), result.bytes().size()};
  }

  std::vector<Tensor> results;

private:
  mlir::ValueRange types;
  ArrayRef<Dim> symbols;
  Bindings &bindings;
};

} // namespace

std::vector<Tensor> RoutineCaller::call(CallOp op, ArrayRef<Tensor> operands,
                                        Bindings &bindings) try {
  auto [entry, isNew] = sites.try_emplace(op);
  Site &site = entry->second;
  if (isNew)
    for (StringRef text : op.getTexts().getAsValueRange<mlir::StringAttr>())
      site.texts.push_back(text.str());

  auto arguments = llvm::map_to_vector(operands, std::mem_fn(&Tensor::asArgument));
  Extents integers = bindings(op.getIntegers());
  OpInvocation invocation(op, bindings, objects, threads, site.state);
  invocation.operands = arguments;
  invocation.integers = integers;
  invocation.texts = site.texts;
  invocation.customOp = customOpOf(op);
  runtime::findRoutine(op.getRoutine())(invocation);
  return std::move(invocation.results);
} catch (const runtime::Failure &failure) {
  if (failure.status == GLASSINE_GUARD_FAILED)
    throw GuardError(failure.message);
  throw RunError(failure.message);
}

void RoutineCaller::collect(ArrayRef<Tensor *> live) {
  std::vector<runtime::Objects::Root> roots;
  for (Tensor *tensor : live) {
    if (!isReference(tensor->dtype()))
      continue;
    // Collecting rewrites a tensor's pointers, so it gets a copy: the original may be the caller's.
    Tensor own = Tensor::uninitialized(tensor->dtype(), tensor->shape());
    llvm::copy(tensor->values<const void *>(), own.values<const void *>().begin());
    roots.push_back({static_cast<int32_t>(own.dtype()), own.values<const void *>()});
    *tensor = own;
  }
  objects.collect(roots);
}

} // namespace glassine
