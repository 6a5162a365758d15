#pragma once

#include "plan/Fusion.h"
#include "plan/KernelPlan.h"

namespace glassine {

/// Walks the graph once, and writes the step program into a new block.
class Planner {
public:
  Planner(mlir::ModuleOp module, const Target &target, const Decisions &decisions)
      : module(module), target(target), decisions(decisions), steps(module.getContext()),
        memory(steps) {}

  void run();

private:
  // PlanSteps.cpp: the walk, and the steps that compute nothing themselves.

  void planBlock(mlir::Block &block);
  /// A kernel that only moves data on behalf of `cause`. `fill` writes its body.
  void planCopyKernel(Location cause, llvm::function_ref<void(KernelBuilder &)> fill);
  void planCopy(Value value, const View &from, const View &to, Location cause);
  /// `value` in a dense buffer of that order. Users that need the same copy share it.
  View copied(Value value, ArrayRef<int64_t> order, Location cause);
  /// The result of a reshape that needs a copy, with its channels last if one copy can do that.
  std::optional<View> copiedChannelsLast(ReshapeOp reshape);
  void planView(Operation *op);
  void planReadDim(ReadDimOp read);
  void planReturn(ReturnOp terminator);

  // PlanUpdates.cpp: the ops that copy one operand, and then write others into the copy.

  /// Whether `result`, which starts with the elements of `data`, is an output that extends an
  /// input.
  static bool isCache(Value result, Value data);
  /// The memory for `result`, which starts with the elements of `data`. If those are an output and
  /// an input of the model, it is a cache along `axis`. Otherwise it lies as `sources` do.
  View allocateUpdated(Value result, Value data, std::optional<int64_t> axis,
                       ArrayRef<Value> sources);
  /// Lets runs leave out the latest step if it has filled a cache from its input.
  void markCopyOfPast(const View &filled);
  /// Writes a scatter's updates into `result`, which holds its data. It is then `whole`.
  void planUpdates(ScatterOp scatter, const View &result, Value whole);
  /// Loads `value`, or computes it in the kernel if it is the planner's own and has no memory.
  Value computePointwise(KernelBuilder &builder, Value value);
  void planScatter(ScatterOp scatter);
  void planUpdateSlice(UpdateSliceOp update);

  // PlanConcats.cpp: concatenations, whose parts are made in place where they can be.
  /// The memory for a result that is about to be made: its place in a concatenation, or else a
  /// buffer of its own in that order. `maker` is the op that makes it, or else its first part.
  View allocateResult(Value result, ArrayRef<int64_t> order, Operation *maker);
  /// Says that this step stores `part`, and lists the concatenations that it thereby completes.
  void completeWholes(KernelBuilder &builder, Value part);
  void planConcat(ConcatOp concat);

  // PlanFlow.cpp: branches, loops and calls.

  /// Buffers that start with the values, row-major.
  SmallVector<Value> denseBuffers(mlir::ValueRange values, Location cause);
  /// Binds results or arguments to their buffers, and lists them for hooks.
  mlir::ArrayAttr receive(mlir::ValueRange values, mlir::ValueRange buffers);
  void planRegions(Operation *op, Operation *step);
  void planFlow(Operation *op);

  // PlanKernels.cpp: kernels and their layouts.

  std::unique_ptr<KernelPlan> chooseKind(Operation *anchor, Location origin);
  /// Names the kernel after `node` and `op`, which is the node's op or says what the kernel does
  /// for it. The kernel must be the next step, whose number is in its name.
  KernelBuilder startKernel(Location origin, NodeAttr node, StringRef op);
  /// Gives the kernel its schedule, and makes the step that launches it.
  void finishKernel(KernelBuilder &builder, const KernelPlan &plan);

  /// The order in which the first input that is as large as `result` already lies.
  Axes followInputs(Value result, ArrayRef<Value> inputs);
  /// `wanted`, unless it makes no difference or may not be chosen.
  Axes chooseOrder(Value value, ArrayRef<int64_t> wanted);
  /// The anchor's input with its channels adjacent, which may take a copy.
  View channelsLastInput(Operation *anchor);
  /// Finds where the group's gathers read each of their tables, which may take a copy. Returns the
  /// order of the loops that suits them, if one does.
  std::optional<Axes> prepareTables(const FusionGroup &group, llvm::DenseMap<Value, View> &tables);
  /// Computes `value` from constants in the kernel, to be read along `axis`.
  Value dequantizeIn(KernelBuilder &builder, Value value, int64_t axis);
  /// Loads an operand that is read pointwise, in loops with that order.
  Value loadPointwise(KernelBuilder &builder, Value value, ArrayRef<int64_t> order);
  /// Gives the group's extremes their memory, which a step fills with the infinities.
  void startExtremes(const FusionGroup &group);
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
  /// The concatenations that have memory, with the number of their parts that are still to come.
  struct Whole {
    View view;
    size_t missing;
  };
  llvm::DenseMap<Operation *, Whole> wholes;
  /// The operand of a concatenation that each value was made in place as.
  llvm::DenseMap<Value, mlir::OpOperand *> placedAs;
  /// The outputs that extend an input.
  llvm::DenseSet<Value> caches;
  /// How many steps that hooks see have been planned.
  int64_t stepCount = 0;
};

} // namespace glassine
