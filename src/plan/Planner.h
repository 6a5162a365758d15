#pragma once

#include "plan/Contraction.h"
#include "plan/Fusion.h"
#include "plan/KernelBuilder.h"
#include "plan/Memory.h"
#include "target/Target.h"

namespace glassine {

/// Walks the graph once, and writes the step program into a new block.
class Planner {
public:
  Planner(mlir::ModuleOp module, const Target &target, const Decisions &decisions)
      : module(module), target(target), decisions(decisions), steps(module.getContext()),
        memory(steps) {}

  void run();

private:
  static Axes rowMajor(Value value) { return axisRange(0, rankOf(value)); }

  // PlanSteps.cpp: the walk, and the steps that compute nothing themselves.

  void planBlock(mlir::Block &block);
  /// Names it after `node` and `op`, which is the node's or says what the kernel does for it. It
  /// must be launched as the next step, whose number is in the name.
  KernelBuilder startKernel(Location origin, NodeAttr node, StringRef op);
  KernelBuilder startCopy(Value value, const View &from, const View &to, Location cause);
  /// `value` in a dense buffer of that order. Users that need the same copy share it.
  View copied(Value value, ArrayRef<int64_t> order, Location cause);
  void planView(Operation *op);
  void planConcat(ConcatOp concat);
  void planScatter(ScatterOp scatter);
  void planReadDim(ReadDimOp read);
  void planReturn(ReturnOp terminator);

  // PlanFlow.cpp: branches, loops and calls.

  /// Buffers that start with the values, row-major.
  SmallVector<Value> denseBuffers(mlir::ValueRange values, Location cause);
  /// Binds results or arguments to their buffers, and lists them for hooks.
  mlir::ArrayAttr receive(mlir::ValueRange values, mlir::ValueRange buffers);
  void planRegions(Operation *op, Operation *step);
  void planFlow(Operation *op);

  // PlanKernels.cpp: fused kernels and their layouts.

  /// The order in which the first input that is as large as `result` already lies.
  Axes followInputs(Value result, ArrayRef<Value> inputs);
  /// `wanted`, unless it makes no difference or may not be chosen.
  Axes chooseOrder(Value value, ArrayRef<int64_t> wanted);
  /// The order of the loops of the group's kernel, for a result of that group.
  Axes loopOrder(const FusionGroup &group, Value result, ArrayRef<Value> inputs);
  /// The input of a window, with its channels adjacent if the kernel depends on that for speed.
  View windowInput(Operation *op);
  /// Computes `value` from constants in the kernel, to be read along `axis`.
  Value widenIn(KernelBuilder &builder, Value value, int64_t axis);
  /// Returns the width of its panels.
  int64_t setTile(KernelBuilder &builder, Operation *op, Tile tile);
  /// Returns the transformed weights of a convolution, if it is to use Winograd's method.
  Value prepareWinograd(KernelBuilder &builder, Operation *op);
  /// Gives a contraction its tile, and returns its weights packed for that if they are constant.
  Value prepareContraction(KernelBuilder &builder, Operation *op);
  /// Brings an operand from outside the group into its kernel.
  Value bringIn(KernelBuilder &builder, mlir::OpOperand &operand, ArrayRef<int64_t> order);
  void planGroup(const FusionGroup &group);

  mlir::ModuleOp module;
  const Target &target;
  const Decisions &decisions;
  mlir::OpBuilder steps;
  Memory memory;
  Fusion fusion;
  llvm::DenseMap<Operation *, const FusionGroup *> groupEndingAt;
  llvm::DenseMap<Value, SmallVector<View, 1>> copies;
  llvm::DenseSet<Value> listed;
  /// The steps so far that hooks see.
  int64_t stepCount = 0;
  int64_t winogradBytes = 0;
};

} // namespace glassine
