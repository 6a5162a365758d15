#pragma once

#include "ir/Dialect.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

/// A copy of the module to print, in which the constants of at most `limit` elements show their
/// values, and the others show none.
mlir::OwningOpRef<mlir::ModuleOp> elideConstants(mlir::ModuleOp module, int64_t limit);

/// Undoes `elideConstants` in parsed IR, except for values that the user has edited. Passes then
/// see the same recipes as in an uninterrupted compilation.
void restoreConstants(mlir::ModuleOp module);

/// An op as text, with each op's origin on its line.
std::string printOp(Operation *op);

} // namespace glassine
