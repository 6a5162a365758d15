#pragma once

#include "import/Node.h"

namespace glassine {

/// The first output of ONNX's `op` for these operands and the node's own attributes. Nothing is
/// checked against that op's schema.
Value importAs(Node &node, StringRef op, ArrayRef<Value> inputs);

} // namespace glassine
