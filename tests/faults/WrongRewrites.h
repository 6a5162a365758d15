#pragma once

#include "passes/Decisions.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

/// Leaves valid IR that computes the wrong numbers, for `diff` to find.
void rewriteWrongly(StringRef how, mlir::ModuleOp module, const Decisions &decisions);

} // namespace glassine
