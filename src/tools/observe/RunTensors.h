#pragma once

#include "interp/Bindings.h"
#include "tools/observe/Timeline.h"

namespace glassine {

/// The values of an imported graph in one run of its compiled form: copied from the run where it
/// stores them, and otherwise recomputed from the nearest that it does. It keeps only what has been
/// reserved, and only until that is taken. A region's values start afresh each time that it runs.
class RunTensors {
public:
  /// A tensor, or else why the interpreter could not make it.
  struct Outcome {
    Tensor tensor;
    std::string failure;
  };

  RunTensors(const SourceGraph &graph, const Attempt &attempt);

  const Timeline timeline;

  /// Whether the run itself has the value in memory at some moment.
  bool isStored(Value value) const { return slots.at(value).isStored; }
  /// The first moment at which it can be taken.
  Moment readyAt(Value value) const { return slots.at(value).ready; }
  /// Whether it can be taken while `block` runs, which is its own or one within that.
  bool isAvailable(Value value, mlir::Block *block) const {
    return timeline.has(block) && readyAt(value) <= timeline.lastOf(block);
  }

  /// Announces one call of `take` for each time that `block` runs. All come before the first step.
  void reserve(Value value, mlir::Block *block);
  /// Copies those of the run's tensors that are still wanted.
  void reach(const Sight &sight);
  /// Throws `GuardError` if the variant turns out not to fit the run.
  Outcome take(Value value);

  /// Runs an op whose result has been taken on other operands of the same shapes.
  Tensor evaluate(Operation *op, ArrayRef<Tensor> operands) const;
  const Bindings &bindings() const { return symbols; }

private:
  /// One block.
  struct Frame {
    Frame *outer = nullptr;
    /// How many of the outer frame's controls come before it.
    size_t controlsBefore = 0;
    /// The guards and the ops that define symbols, on which any later op may rely.
    SmallVector<Operation *> controls;
    size_t controlsReserved = 0, controlsRun = 0;
    /// Set if a dim could not be read, which leaves the ops after it without shapes.
    std::string failure;
  };

  struct Slot {
    bool isStored = false;
    Moment ready = startOfRun;
    /// Null for a constant, which relies on nothing.
    Frame *frame = nullptr;
    /// How many of the frame's controls come before its op.
    size_t controlsBefore = 0;
    int64_t uses = 0, usesLeft = 0;
    std::optional<Outcome> outcome;
  };

  void addBlock(mlir::Block &block, Frame *outer, Moment dimsReady);
  /// Makes the value ready by then if it can. A region may read one whose use there was folded
  /// away, and which the run only stores later.
  void recomputeBy(Moment moment, Value value);
  void restart(mlir::Block &block, ArrayRef<int64_t> iterations);

  Outcome release(Value value);
  /// Something that must be computed first, or null.
  Value prerequisiteOf(Value value);
  Value runControls(Frame &frame, size_t count);
  void runControl(Frame &frame, Operation *op);
  void compute(Value value);

  const SourceGraph &graph;
  llvm::DenseMap<Value, Slot> slots;
  std::map<mlir::Block *, Frame> frames;
  Bindings symbols;
};

} // namespace glassine
