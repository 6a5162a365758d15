#pragma once

#include "glassine/glassine.h"
#include "support/LLVM.h"

#include <memory>
#include <vector>

namespace mlir {
class MLIRContext;
class Operation;
} // namespace mlir

namespace glassine {

/// The ops that the user has written, each of which keeps its functions alive. A later op hides an
/// earlier one of the same name.
using CustomOps = std::vector<std::shared_ptr<const glassine_custom_op>>;

/// The routine that calls a custom op's function. runtime/routines/Custom.cpp has its arguments.
constexpr StringRef customRoutine = "custom";

/// The ops that the context's model was imported with.
CustomOps &customOpsOf(mlir::MLIRContext *context);

/// Null if there is none.
const glassine_custom_op *findCustomOp(const CustomOps &ops, StringRef domain, StringRef opType);

/// The custom op that a `gl.call` runs. Null for any other op, and in IR that was parsed.
const glassine_custom_op *customOpOf(mlir::Operation *op);

/// Whether the op, or one in its regions, calls a custom op.
bool callsCustomOp(mlir::Operation *op);

} // namespace glassine
