#pragma once

#include "import/Node.h"

namespace glassine {

/// Imports a node of a custom op as a call, and returns its first output.
Value importCustomNode(Node &node, const onnx::NodeProto &proto, const glassine_custom_op &op);

} // namespace glassine
