#pragma once

#include "support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

/// The attributes of a kernel's function: the symbols behind its last arguments, its number of
/// tasks, and each thread's scratch memory in bytes.
constexpr StringRef symbolsAttrName = "gl.symbols", tasksAttrName = "gl.tasks",
                    scratchAttrName = "gl.scratch";

/// Only a kernel whose tasks share scratch memory has these: the tasks that wait for all those
/// before them, and the size of that memory in bytes.
constexpr StringRef barriersAttrName = "gl.barriers", sharedAttrName = "gl.shared";

/// What profiles tell of a kernel: its ONNX op, its `Work`, its shapes, and why it is slow if the
/// code shows that.
constexpr StringRef opAttrName = "gl.op", operationsAttrName = "gl.operations",
                    integerOperationsAttrName = "gl.integer_operations", bytesAttrName = "gl.bytes",
                    shapesAttrName = "gl.shapes", handicapAttrName = "gl.handicap";

/// `Generator::approximation`, by its name. Most kernels have none.
constexpr StringRef approximationAttrName = "gl.approximation";

/// Loads the dialects of every stage, so that their IR can be made and parsed.
void loadDialects(mlir::MLIRContext &context);

/// From the `kernels` stage to `loops`: replaces each `gl.kernel` with a function.
void generateLoops(mlir::ModuleOp module);

} // namespace glassine
