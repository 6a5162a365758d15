#pragma once

#include "tools/diff/SelfCheck.h"
#include "tools/diff/reduce/Cut.h"

namespace glassine {

/// A run compared with tensors from elsewhere.
struct CrossCheck {
  CheckedRun checked;
  /// The other side's tensors, as values of our graph.
  TensorLog theirs;
  /// The other side's tensor for each of our names, from the first iteration with a finding.
  llvm::StringMap<Tensor> expected;
  /// For a quantised model, each row's own error that is more than rounding, by its number. The
  /// names are the other side's.
  std::map<size_t, NamedTensor> ownErrors;
  std::vector<TensorPair> pairs;
  std::vector<std::string> unpaired;
  /// The modules that have no node in the model, keyed by the next paired tensor that the other
  /// side made.
  llvm::StringMap<std::vector<std::string>> modulesBefore;
};

/// The other side's modules that ran just before a tensor of the region, and that the model lacks.
std::vector<std::string> missingModules(const CrossCheck &cross, const Nodes &region);

/// Compares each tensor of the reference with what our graph makes of the reference's earlier ones.
/// The run must be complete. Throws `InputError` if nothing can be paired, or if the reference had
/// other inputs.
CrossCheck checkAgainstReference(const RecordedRun &run, const Session &session,
                                 ArrayRef<NamedTensor> inputs, const DiffOptions &options);

/// Throws `InputError` if saved tensors include inputs, and those are not `inputs`.
void requireSameInputs(const Reference &reference, const Signature &signature,
                       ArrayRef<NamedTensor> inputs);

} // namespace glassine
