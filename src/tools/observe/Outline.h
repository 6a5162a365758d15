#pragma once

#include "compile/ModelSource.h"
#include "compile/Options.h"

#include "llvm/ADT/StringMap.h"

namespace onnx {
class AttributeProto;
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
  /// The "file:line" that it was exported from, or empty.
  std::string source;
};

/// The node as errors show it.
std::string describe(const ModelNode &node);

/// As "encoder.layer.0 model.py:12": what the exporter left of a node's origin, and its name does
/// not show.
std::string describeOrigin(StringRef name, StringRef module, StringRef source);

/// The attribute's numbers or text, cut short. Empty for tensors and graphs.
std::string describeValue(const onnx::AttributeProto &attribute);

/// The tensors that a node reads, including from within its subgraphs.
std::vector<std::string> tensorsReadBy(const ModelNode &node);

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

} // namespace glassine
