#include "interp/Bindings.h"

#include "support/Error.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace glassine {

std::optional<int64_t> Bindings::lookup(const Dim &dim) const try {
  if (dim.isConstant())
    return dim.constant();
  bool complete = true;
  Dim value = dim.substitute([&](const Dim &symbol) {
    auto found = values.find(symbol.asAtom()->name);
    complete &= found != values.end();
    return complete ? found->second : 0;
  });
  return complete ? value.constant() : std::nullopt;
} catch (const ModelError &overflow) {
  throw RunError(overflow.what());
}

int64_t Bindings::operator()(const Dim &dim) const {
  if (std::optional<int64_t> value = lookup(dim))
    return *value;
  fail<InternalError>("the dim {0} has a symbol without a value", dim);
}

Extents Bindings::operator()(ArrayRef<Dim> dims) const {
  return llvm::map_to_vector<4>(dims, [&](const Dim &dim) { return (*this)(dim); });
}

} // namespace glassine
