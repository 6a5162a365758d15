#pragma once

#include "tools/diff/Diff.h"
#include "tools/observe/SourceGraph.h"

namespace glassine {

/// How a model differs from another in its nodes and weights. Constant nodes count as weights.
struct ModelChanges {
  /// The other model, from which the changes are counted.
  std::shared_ptr<const SourceGraph> other;
  /// The other model's name for each of our tensors that seems to have only been renamed.
  llvm::StringMap<std::string> renamed;
  /// Our nodes in order, and then the removed ones.
  std::vector<NodeChange> nodes;

  auto differing() const {
    return llvm::make_filter_range(
        nodes, [](const NodeChange &node) { return node.kind != NodeChange::Kind::Same; });
  }
};

/// Matches nodes by what they read and by their names, so that neither a renaming nor an inserted
/// node hides the rest. `inputs` has the other model's names for our inputs.
ModelChanges findChanges(const SourceGraph &graph, std::shared_ptr<const SourceGraph> other,
                         const llvm::StringMap<std::string> &inputs);

StringRef nameOf(NodeChange::Kind kind);

/// As "2 nodes added, 1 node changed".
std::string summarizeChanges(const ModelChanges &changes);

} // namespace glassine
