#pragma once

#include "compile/ModelSource.h"
#include "compile/Options.h"

#include "llvm/ADT/StringMap.h"

namespace onnx {
class NodeProto;
} // namespace onnx

namespace glassine {

struct ModelNode {
  std::string name, op;
  /// The dotted module path, or empty.
  std::string module;
  /// The tensors' names. Optional ones that are absent are left out.
  std::vector<std::string> inputs, outputs;
  /// The node's number in the origins of any import with the same options.
  int64_t position = 0;
  /// The node's message, or null for a compiled library.
  std::shared_ptr<const onnx::NodeProto> proto;
};

/// The node's message, with the names that the outline has for it and its tensors. Those differ
/// from the file's where it has none, or where a branch reuses one.
onnx::NodeProto protoOf(const ModelNode &node);

/// The names in one variant of a model.
struct Outline {
  /// In the order of execution. A node with graphs follows their nodes.
  std::vector<ModelNode> nodes;
  /// The tensors that no node makes: inputs and initializers.
  std::vector<std::string> sources;

  /// The file's name for tensors that the importer had to rename. Subgraphs may reuse a name, and
  /// where only one such tensor can exist, as in the branches of an If, users know both by the
  /// file's name.
  llvm::StringMap<std::string> spellings;

  StringRef spellingOf(StringRef tensor) const {
    auto found = spellings.find(tensor);
    return found == spellings.end() ? tensor : found->second;
  }
  std::vector<StringRef> tensorNames() const;
};

/// Nodes and tensors of an outline, in its order. The outline must outlive it.
struct Selection {
  std::vector<const ModelNode *> nodes;
  std::vector<StringRef> sources;
};

/// What any of the selectors matches. Each is `op:`, `node:`, `tensor:` or `module:` and a pattern,
/// or a bare pattern for nodes and tensors. A pattern is an exact name, or else a glob. A tensor
/// stands for the node that makes it, and a module for all that is nested in it.
/// Throws `InputError`, with the nearest names, for a selector that matches nothing.
Selection select(const Outline &outline, ArrayRef<std::string> selectors);

} // namespace glassine
