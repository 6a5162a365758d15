#pragma once

#include "ir/GraphOps.h"

#define GET_OP_CLASSES
#include "ir/StepOps.h.inc"

namespace glassine {

/// Whether hooks see the step, and so whether lifetimes count it.
inline bool isNumbered(Operation *step) { return isa<LaunchOp, InvokeOp, ShowOp>(step); }

/// Whether the kernel has a softmax between two products.
inline bool isAttention(KernelOp kernel) {
  return llvm::hasNItems(kernel.getOps<MatMulOp>(), 2) &&
         llvm::hasSingleElement(kernel.getOps<SoftmaxOp>());
}

/// Whether a branch or a loop hands the buffer on, so that others may stand for its memory.
inline bool isHandedOn(AllocOp alloc) {
  return llvm::any_of(alloc->getUsers(), llvm::IsaPred<LoopOp, YieldOp>);
}

} // namespace glassine
