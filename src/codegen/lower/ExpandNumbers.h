#pragma once

#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

/// Replaces each `gl.apply` and `gl.dot` with machine arithmetic, and makes reads and writes
/// convert between the forms that elements have in memory and in registers.
void expandNumbers(mlir::ModuleOp module, const Target &target);

} // namespace glassine
