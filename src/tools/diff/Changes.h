#pragma once

#include "tools/diff/Diff.h"
#include "tools/observe/SourceGraph.h"

namespace glassine {

/// How a model differs from another in its nodes and weights. Constant nodes count as weights.
struct ModelChanges {
  /// The other model, from which the changes are counted.
  std::shared_ptr<const SourceGraph> other;
  Signature otherPorts;
  /// The other model's name for each of our tensors that seems to have only been renamed, and for
  /// each output that stands in the place of one with another name.
  llvm::StringMap<std::string> renamed;
  /// The names that both models have, for different tensors. Exporters number their tensors, so an
  /// inserted node shifts all later names.
  llvm::StringSet<> misleading;
  /// Our nodes in order, and then the removed ones.
  std::vector<NodeChange> nodes;

  auto differing() const {
    return llvm::make_filter_range(
        nodes, [](const NodeChange &node) { return node.kind != NodeChange::Kind::Same; });
  }
};

/// Matches nodes by what they read and by their names, so that neither a renaming nor an inserted
/// node hides the rest.
ModelChanges findChanges(const SourceGraph &graph, std::shared_ptr<const SourceGraph> other,
                         const Signature &ports, const Signature &otherPorts);

StringRef nameOf(NodeChange::Kind kind);

/// As "2 nodes added, 1 node changed".
std::string summarizeChanges(const ModelChanges &changes);

} // namespace glassine
