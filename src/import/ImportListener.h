#pragma once

#include "ir/Dialect.h"

#include <functional>

namespace onnx {
class NodeProto;
} // namespace onnx

namespace glassine {

/// A node, with the tensors that it reads and makes under their names in the IR. Optional ones that
/// are absent are left out.
struct ImportedNode {
  NodeAttr node;
  std::vector<std::string> inputs, outputs;
  /// The graph's body, or the region that the node is in.
  mlir::Block *block = nullptr;
  /// The node's message, which lasts as long as the model.
  const onnx::NodeProto *proto = nullptr;
};

/// Hears of an import. Each part may be left empty.
struct ImportListener {
  std::function<void(const std::string &message)> warn;
  /// Gets each node in the order in which they end, so an If after the nodes of its branches. If it
  /// is set, initializers that nothing reads become constants too.
  std::function<void(ImportedNode node)> list;
};

} // namespace glassine
