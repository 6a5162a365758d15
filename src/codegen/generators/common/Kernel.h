#pragma once

#include "codegen/generators/common/Extremes.h"
#include "codegen/generators/common/TensorAccess.h"
#include "ir/ops/StepOps.h"

namespace glassine {

/// A `gl.kernel` on its way to becoming a function.
class Kernel : public KernelForm {
public:
  /// `entry` is the function's block. It gets the kernel's buffers as arguments, then the first
  /// and the end task, scratch memory and the error slot, and last the symbols that are used.
  Kernel(KernelOp op, mlir::Block *entry);

  Emitter emit;
  KernelOp op;
  SmallVector<StoreOp> stores;
  /// The range of tasks that one call of the function does.
  Index firstTask, endTask;

  /// The memory behind a `gl.load` or a `gl.store`.
  TensorAccess access(Operation *loadOrStore);
  /// The memory of an operand that the kernel loads.
  TensorAccess source(Value operand) { return access(operand.getDefiningOp()); }

  /// The element of a load that has just one. It is read on entry, since LLVM cannot know that no
  /// store changes it, and would redo all that follows from it in each iteration.
  Number onlyElement(LoadOp load);

  /// What has been found of a tensor that has stores of its extremes.
  const Extremes &extremesOf(Value tensor) const { return extremes.at(tensor); }
  /// Makes those stores, once all the tasks of a call are done.
  void storeExtremes();

  /// Memory of the running thread's own. Each call gets another stretch.
  Value scratch(DType dtype, const Dim &count);
  Dim scratchBytes() const { return scratchSize; }
  /// The same for memory that all tasks share, which is one more argument after the buffers.
  Value sharedScratch(DType dtype, const Dim &count);
  Dim sharedBytes() const { return sharedSize; }

  /// Records, for each lane of `point` in which `failed` is set, that a check of `op` failed.
  void reportFaults(Operation *op, int64_t check, const Point &point, const Number &failed,
                    const Number &value);

private:
  /// The next `count` elements of `memory`, of which `used` bytes are taken.
  Value carve(Value memory, Dim &used, DType dtype, const Dim &count);

  mlir::Block *entry;
  Value scratchMemory, sharedMemory, errorSlot;
  Dim scratchSize, sharedSize;
  llvm::DenseMap<Operation *, Number> onlyElements;
  llvm::DenseMap<Value, Extremes> extremes;
};

} // namespace glassine
