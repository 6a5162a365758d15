#pragma once

#include "ir/ops/GraphOps.h"
#include "ir/ops/Schedules.h"

#define GET_OP_CLASSES
#include "ir/StepOps.h.inc"

namespace glassine {

/// Whether hooks see the step, and so whether lifetimes count it.
inline bool isNumbered(Operation *step) { return isa<LaunchOp, InvokeOp, HookPointOp>(step); }

/// Whether the buffer is passed into a loop or out of a region, so that other values may stand for
/// its memory.
inline bool isPassedOn(AllocOp alloc) {
  return llvm::any_of(alloc->getUsers(), llvm::IsaPred<LoopOp, YieldOp>);
}

/// The first of the buffers that extends an input. Null if none does.
AllocOp cacheAmong(mlir::ValueRange buffers);

/// The form of a kernel's body, which must have a store.
KernelForm formOf(KernelOp kernel);

/// The layout of a `gl.load` or a `gl.store`. Null for a load of packed panels.
LayoutAttr layoutOf(Operation *access);
/// The tensor that a load or a store accesses.
Value tensorOf(Operation *access);
/// The strides of that tensor, once it is broadcast to `rank` axes.
Shape stridesOf(Operation *access, size_t rank);

} // namespace glassine
