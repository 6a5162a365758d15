#pragma once

#include "import/Lists.h"

namespace onnx {
class GraphProto;
class NodeProto;
} // namespace onnx

namespace glassine {

/// The function by which ONNX defines the node's op, as a graph whose inputs are the operands that
/// are present, and whose outputs are those that the node names. `version` is of the op's domain.
/// Changes `opset` to the body's.
onnx::GraphProto definitionOfOp(const onnx::NodeProto &node, int64_t version,
                                ArrayRef<std::optional<Contents>> operands, int64_t &opset);

} // namespace glassine
