#pragma once

#include "tools/diff/OtherSide.h"
#include "tools/diff/SelfCheck.h"
#include "tools/diff/reduce/Cut.h"

namespace glassine {

/// A run compared with tensors from elsewhere.
class CrossCheck {
public:
  /// Compares each tensor of the reference with what our graph makes of the reference's earlier
  /// ones. `changes` are as for `pairTensors`. Throws `InputError` if nothing can be paired.
  CrossCheck(const ObservedRun &run, const OtherSide &other, const DiffOptions &options,
             const ModelChanges *changes);
  CrossCheck(const CrossCheck &) = delete;

  bool isPaired(Value value) const { return paired.contains(value); }
  /// The nodes that make the tensor from the nearest paired ones.
  Nodes regionBehind(StringRef tensor) const;
  std::vector<TensorPair> pairs() const;
  ArrayRef<std::string> unpaired() const { return pairing.unpaired; }

  /// The other side's tensors for those of our values that it has, in those iterations.
  llvm::DenseMap<Value, Tensor> theirTensors(ArrayRef<Value> values,
                                             ArrayRef<int64_t> iterations) const;
  /// The other side's modules that ran just before a tensor of the region, and that the model
  /// lacks.
  std::vector<std::string> missingModules(const Nodes &region) const;

  /// For a quantised model against its original, sets each row's `outputSqnr`. That takes a run of
  /// the original for each.
  void addOutputEffects(const Reporter &reporter);

  CheckedRun checked;

private:
  void checkPairs();
  bool dropRefutedPairs();
  void keepOwnError(size_t row, const OtherTensor &theirs, const Tensor &expected,
                    const Tensor &computed);

  const ObservedRun &run;
  const OtherSide &other;
  const DiffOptions &options;
  std::vector<NodeTensor> ours;
  Pairing pairing;
  llvm::DenseSet<Value> paired;
  /// Each row's own error that is more than rounding, by its number. The names are the other
  /// side's. It is emptied if their bytes are too many.
  std::map<size_t, NamedTensor> ownErrors;
  int64_t errorBytes = 0;
};

/// Throws `InputError` if saved tensors include inputs, and those are not `inputs`.
void requireSameInputs(const Reference &reference, const Signature &signature,
                       ArrayRef<NamedTensor> inputs);

} // namespace glassine
