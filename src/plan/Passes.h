#pragma once

#include "passes/Decisions.h"
#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

/// The passes that turn a graph of tensors into kernels and steps, in the order that they run.
namespace glassine {

/// Fuses ops into kernels, chooses layouts, and turns the graph's body into steps over buffers.
void planKernels(mlir::ModuleOp module, const Target &target, const Decisions &decisions);

/// Lets a kernel write over an operand that it reads in step and that nothing needs afterwards.
void reuseBuffers(mlir::ModuleOp module, const Decisions &decisions);

/// Makes all launches of equal kernels use the first.
void shareKernels(mlir::ModuleOp module);

/// Records the first and last launch of each buffer, from which the runtime lays out the arena.
void assignLifetimes(mlir::ModuleOp module);

} // namespace glassine
