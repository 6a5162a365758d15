#pragma once

#include "support/LLVM.h"

#include <vector>

namespace onnx {
class GraphProto;
class NodeProto;
} // namespace onnx

namespace glassine {

/// The names that a node and its subgraphs read from the graphs around it.
SmallVector<StringRef> namesRead(const onnx::NodeProto &node);

/// The indices of the graph's nodes, each after those whose outputs it or its subgraphs read, and
/// otherwise as in the file. Throws `ModelError` for a cycle.
std::vector<int> executionOrder(const onnx::GraphProto &graph);

} // namespace glassine
