#pragma once

#include "ir/Dim.h"
#include "tensor/Tensor.h"

#include "llvm/ADT/StringMap.h"

namespace glassine {

/// The values that symbols have in one run.
class Bindings {
public:
  void bind(const Dim &symbol, int64_t value) { values[symbol.asAtom()->name] = value; }

  /// The value of a dim, if all its symbols are bound. Throws `RunError` if it overflows.
  std::optional<int64_t> lookup(const Dim &dim) const;

  /// The value of a dim whose symbols must all be bound.
  int64_t operator()(const Dim &dim) const;
  Extents operator()(ArrayRef<Dim> dims) const;

private:
  llvm::StringMap<int64_t> values;
};

} // namespace glassine
