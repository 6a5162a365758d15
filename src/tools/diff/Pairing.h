#pragma once

#include "tools/diff/Diff.h"
#include "tools/diff/Replay.h"

namespace glassine {

/// A tensor that a node makes in a run.
struct NodeTensor {
  const ModelNode *node;
  StringRef name;
  Value value;
  Extents iterations;
  /// As `Probe::key`.
  std::string key;
};

/// The tensors of a run, in the order of the nodes. Weights, and what is made of them alone, are
/// left out unless they are outputs: they belong to the nodes that read them.
std::vector<NodeTensor> nodeTensorsOf(const ObservedRun &run);

/// A tensor of the reference. It has either its elements, or its place in another model's run.
struct OtherTensor {
  std::string name;
  DType dtype;
  Tensor tensor;
  Value value;
  Extents iterations;
};

struct Pairing {
  struct Pair {
    const OtherTensor *theirs;
    const NodeTensor *ours;
    TensorPair::Basis basis;
  };
  /// Several may share one of our tensors, and then have the same elements.
  std::vector<Pair> pairs;
  std::vector<std::string> unpaired;
  /// The other side's tensors from a module that has no node in the model, with the module's path.
  llvm::DenseMap<const OtherTensor *, std::string> withoutNodes;
};

/// Pairs by the options' map, by name, by the `changes` from another model, which may be null,
/// and then as `pairByModule` does if the reference allows it. Throws `InputError` for a name
/// in the map that neither side has.
Pairing pairTensors(const ObservedRun &run, ArrayRef<NodeTensor> ours, ArrayRef<OtherTensor> theirs,
                    const DiffOptions &options, const ModelChanges *changes);

/// Adds pairs for saved tensors that are named as PyTorch's modules are, by their paths, shapes and
/// values. `theirs` are in the order in which they were made.
void pairByModule(const ObservedRun &run, ArrayRef<NodeTensor> ours,
                  ArrayRef<const OtherTensor *> theirs, Pairing &pairing);

} // namespace glassine
