#pragma once

#include "session/Session.h"
#include "tools/diff/Replay.h"

namespace glassine {

/// A real run of a model, with all that it stored, to be gone through again by the interpreter.
class RecordedRun {
public:
  /// Throws as `Session::run` does, unless a variant had started: then `failure` holds the error.
  RecordedRun(const Session &session, ArrayRef<NamedTensor> inputs);

  const SourceGraph &graph() const { return *source; }
  /// The tensors that were in the run's memory, and its outputs.
  const TensorLog &stored() const { return storedTensors; }
  std::exception_ptr failure() const { return error; }

  /// Replays the graph on the run's inputs and draws.
  std::optional<ReplayFailure> replay(ReplayRequest request) const;

  /// Forgets all that the run stored except its random draws, so that `complete` computes every
  /// tensor from the ones before it, which a fused kernel does not.
  void keepOnlyDraws() { storedTensors.keepOnly(isDraw); }

  /// Replays it from the stored tensors, which fills `tensors`. `visit` is as in `ReplayRequest`,
  /// and gets noise too.
  std::optional<ReplayFailure> complete(const decltype(ReplayRequest::visit) &visit = {});

  /// Every named tensor but the constants: stored, or else recomputed from those that are.
  const TensorLog &tensors() const { return allTensors; }
  /// Whether the value depends on no input.
  bool isConstant(Value value) const {
    return constants.contains(value) || value.getDefiningOp<ConstantOp>();
  }

private:
  std::shared_ptr<const SourceGraph> source;
  std::vector<Tensor> inputs;
  TensorLog storedTensors, allTensors;
  llvm::DenseSet<Value> constants;
  std::exception_ptr error;
};

} // namespace glassine
