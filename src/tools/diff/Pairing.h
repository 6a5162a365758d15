#pragma once

#include "tools/diff/Diff.h"
#include "tools/diff/RecordedRun.h"

namespace glassine {

/// A tensor that a node made in a run.
struct NodeTensor {
  const ModelNode *node;
  StringRef name;
  Value value;
  Extents iterations;
  Tensor tensor;
  /// As `Probe::key`.
  std::string key;
};

/// The tensors of a completed run, in the order of the nodes. Weights, and what is made of them
/// alone, are left out unless they are outputs: they belong to the nodes that read them.
std::vector<NodeTensor> nodeTensorsOf(const RecordedRun &run);

struct Pairing {
  struct Pair {
    const NamedTensor *theirs;
    const NodeTensor *ours;
    TensorPair::Basis basis;
  };
  /// Several may share one of our tensors, and then have the same elements.
  std::vector<Pair> pairs;
  std::vector<std::string> unpaired;
  /// The other side's tensors from a module that has no node in the model, with the module's path.
  llvm::DenseMap<const NamedTensor *, std::string> withoutNodes;
};

/// Pairs by `map`, then by name, and then if `byValue` as `pairByModule` does. Throws `InputError`
/// for a name in the map that neither side has.
Pairing pairTensors(const SourceGraph &graph, ArrayRef<NodeTensor> ours,
                    ArrayRef<NamedTensor> theirs, const std::map<std::string, std::string> &map,
                    bool byValue);

/// Adds pairs for tensors that are named as PyTorch's modules are, by their paths, shapes and
/// values. `theirs` are in the order in which they were made.
void pairByModule(const SourceGraph &graph, ArrayRef<NodeTensor> ours,
                  ArrayRef<const NamedTensor *> theirs, Pairing &pairing);

} // namespace glassine
