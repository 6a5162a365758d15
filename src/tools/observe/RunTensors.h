#pragma once

#include "interp/Bindings.h"
#include "tools/observe/Timeline.h"

namespace glassine {

/// Gets any tensor of the imported graph from a run of the compiled model, without changing the
/// run. A tensor that the run stores is copied; any other is recomputed by the interpreter from the
/// nearest stored ones. A client reserves what it wants before the run, and takes each tensor once
/// it is ready. Only tensors that are still wanted are held. A region's values start afresh each
/// time that it runs.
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
  /// The first moment at which the value can be taken.
  Moment readyAt(Value value) const { return slots.at(value).ready; }
  /// Whether the value can be taken while `block` runs, which is the value's own block or one
  /// inside it.
  bool isAvailable(Value value, mlir::Block *block) const {
    return timeline.has(block) && readyAt(value) <= timeline.lastOf(block);
  }

  /// Announces one call of `take` for each time that `block` runs. All reservations come before the
  /// first step.
  void reserve(Value value, mlir::Block *block);
  /// Moves on to a moment of the run, and copies those of its tensors that are still wanted.
  void observe(const Observation &observation);
  /// Returns a reserved value. Throws `GuardError` if the variant turns out not to fit the run.
  Outcome take(Value value);

  /// Runs an op again on other operands of the same shapes. Its real result must have been taken.
  Tensor evaluate(Operation *op, ArrayRef<Tensor> operands) const;
  const Bindings &bindings() const { return symbols; }

private:
  /// The state of one block.
  struct Frame {
    Frame *outer = nullptr;
    /// How many of the outer frame's control ops come before this block.
    size_t controlsBefore = 0;
    /// The control ops: guards, and ops that define symbols. Any later op may rely on them, so they
    /// run before it is recomputed.
    SmallVector<Operation *> controls;
    size_t controlsReserved = 0, controlsRun = 0;
    /// Set if a dim could not be read, which leaves the ops after it without shapes.
    std::string failure;
  };

  struct Slot {
    bool isStored = false;
    Moment ready = startOfRun;
    /// The frame of the value's block, or null for a constant, which relies on no control op.
    Frame *frame = nullptr;
    /// How many of the frame's control ops come before the value's op.
    size_t controlsBefore = 0;
    int64_t uses = 0, usesLeft = 0;
    std::optional<Outcome> outcome;
  };

  void addBlock(mlir::Block &block, Frame *outer, Moment dimsReady);
  /// Arranges to recompute the value by `moment`, if it can be. A region may read a value whose use
  /// there was folded away, and which the run only stores later.
  void recomputeBy(Moment moment, Value value);
  void restart(mlir::Block &block, ArrayRef<int64_t> iterations);

  Outcome release(Value value);
  /// A value that must be computed before this one, or null.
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
