#pragma once

#include "passes/Decisions.h"
#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

/// The passes from the `optimized` stage to the `kernels` stage, in the order that they run.
namespace glassine {

/// Pads the input of each convolution whose sum per tap is too short to pay for testing the tap.
void padInputs(mlir::ModuleOp module, const Decisions &decisions);

/// Gives grouped heads an axis of their own throughout an attention, so that repeating the keys and
/// values is a view.
void shareHeads(mlir::ModuleOp module, const Decisions &decisions);

/// Fuses ops into kernels, chooses layouts, and turns the graph's body into steps over buffers.
void planKernels(mlir::ModuleOp module, const Target &target, const Decisions &decisions);

/// Lets a kernel write over an operand that it reads in step and that nothing needs afterwards.
void reuseBuffers(mlir::ModuleOp module, const Decisions &decisions);

/// Makes all launches of equal kernels use the first.
void shareKernels(mlir::ModuleOp module);

/// Records the first and last launch of each buffer, from which the runtime lays out the arena.
void assignLifetimes(mlir::ModuleOp module);

} // namespace glassine
