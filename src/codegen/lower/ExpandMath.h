#pragma once

#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

/// Replaces the common functions of float32 vectors with inline approximations, and the functions
/// that LLVM lacks or would compute inaccurately with calls to the C library.
void expandMath(mlir::ModuleOp module, const Target &target);

/// Whether an op of the `loops` stage ends up as such a call, here or in LLVM.
bool callsCLibrary(mlir::Operation *op);

} // namespace glassine
