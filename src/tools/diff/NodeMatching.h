#pragma once

#include "tools/observe/SourceGraph.h"

#include <deque>

namespace glassine {

/// Which nodes of two models stand for each other. Constant nodes are left out.
class NodeMatching {
public:
  /// `inputs` has the other model's names for our inputs.
  NodeMatching(const SourceGraph &ours, const SourceGraph &theirs,
               const llvm::StringMap<std::string> &inputs);

  /// The node of the other graph, from either side. Null if there is none.
  const ModelNode *counterpartOf(const ModelNode *node) const { return matches.lookup(node); }
  /// Whether our tensor and theirs are results of counterparts, or one input, or equal weights.
  bool correspond(StringRef ours, StringRef theirs);
  /// Whether counterparts read the two tensors and no other nodes do, and both are the same output
  /// or neither is one.
  bool haveSameReaders(StringRef ours, StringRef theirs) const;

private:
  /// The nodes under one key, in order.
  using Candidates = std::deque<const ModelNode *>;

  struct Side {
    explicit Side(const SourceGraph &graph);
    /// A digest of a weight's type and elements, or empty for a tensor that is no weight.
    StringRef digestOf(StringRef tensor);

    const SourceGraph &graph;
    llvm::StringMap<SmallVector<const ModelNode *, 2>> readers;
    llvm::StringMap<std::string> digests;
    /// The place of each tensor that a loop hands its body.
    llvm::StringMap<size_t> arguments;
  };

  std::string identityOf(Side &side, StringRef tensor);
  /// All that decides a node's results, in the other model's names.
  std::string identityOf(Side &side, const ModelNode &node);
  std::string weightsOf(Side &side, const ModelNode &node);
  const ModelNode *firstFree(llvm::StringMap<Candidates> &index, StringRef key);
  const ModelNode *findTwin(const ModelNode &node);
  const ModelNode *findNearby(const ModelNode &node);
  /// How much a match may rest on: from identity, weights and names alone, to a name with another
  /// op.
  enum class Latitude : uint8_t { Sure, SameOp, AnyOp };
  const ModelNode *find(const ModelNode &node, Latitude latitude);

  Side ours, theirs;
  /// The other model's name for each of our inputs and of the results of matched nodes.
  llvm::StringMap<std::string> tensors;
  llvm::DenseMap<const ModelNode *, const ModelNode *> matches;
  llvm::StringMap<Candidates> byIdentity, byWeights, byName;
};

} // namespace glassine
