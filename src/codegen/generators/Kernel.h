#pragma once

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Point.h"
#include "ir/StepOps.h"
#include "target/Target.h"

namespace glassine {

/// A `gl.kernel` on its way to becoming a function: what all generators share.
class Kernel {
public:
  /// `entry` is the function's block. It gets the kernel's buffers as arguments, then the first
  /// and the end task, scratch memory and the error slot, and last the symbols that are used.
  Kernel(KernelOp op, mlir::Block *entry, const Target &target);

  Emitter emit;
  KernelOp op;
  const Target &target;
  /// The op that dictates the loops, if there is one. An attention's is its last product.
  Operation *anchor = nullptr;
  SmallVector<StoreOp> stores;

  /// Lanes per vector of `dtype`: 1 unless the kernel is vectorised.
  int64_t width(DType dtype) { return op.getVectorized() ? target.lanes(dtype) : 1; }

  /// Runs `body` on the numbers in [0, units), which the threads divide among them. `cycles`
  /// estimates one unit's time, so that cheap ones are dealt out several at once. Call this once.
  void parallel(const Dim &units, const Dim &cycles, function_ref<void(Index)> body);

  /// Within that body: the first of the consecutive units that share their scratch memory.
  Index firstUnit() const { return firstOfCall; }

  /// Memory of the running thread's own. Each call gets another stretch.
  Value scratch(DType dtype, const Dim &count);

  /// Records, for each lane of `point` in which `failed` is set, that a check of `op` failed.
  void reportFaults(Operation *op, int64_t check, const Point &point, const Number &failed,
                    const Number &value);

  /// The address of the elements at `point` of what a load or a store accesses, which may
  /// broadcast to the point's shape.
  Address address(Operation *access, const Point &point);
  /// An address in the same tensor, with indices that the caller works out.
  Address address(Operation *access, Index offset, ArrayRef<Index> indices);

  /// Notes a partial result of the anchor. A scalar kernel keeps it in the anchor's buffer, so that
  /// each step of a sum is a store that can be watched; `resume` reads it back.
  Number suspend(const Point &point, const Number &partial);
  Number resume(const Point &point, const Number &partial);

  /// Whether `value` was just read back from where `store` would put it.
  bool isStoredAlready(StoreOp store, const Number &value) const;

  Dim tasks() const { return taskCount; }
  Dim scratchBytes() const { return scratchSize; }

private:
  bool keepsInMemory(const Number &partial);

  mlir::Block *entry;
  Value firstTask, endTask, scratchMemory, errorSlot;
  /// The store that partial results go to, if they go to memory.
  StoreOp partialResults;
  Index firstOfCall;
  Dim taskCount, scratchSize;
};

/// The layout of a `gl.load` or `gl.store`.
LayoutAttr layoutOf(Operation *access);
/// The tensor that it loads or stores.
Value tensorOf(Operation *access);
/// Its strides, once it is broadcast to `rank` axes.
Shape stridesOf(Operation *access, size_t rank);
/// The load that defines an operand which must be in memory.
LoadOp loadOf(Value operand);

} // namespace glassine
