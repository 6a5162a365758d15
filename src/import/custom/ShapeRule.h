#pragma once

#include "glassine/custom_ops.h"
#include "import/Node.h"

namespace glassine {

/// The types that a custom op's shape rule declares for a node's outputs. A dim that only the op's
/// function can tell is `GLASSINE_SIZE_FROM_RUN`. Throws `ModelError` if the rule refuses the node.
SmallVector<Call::Result, 2> applyShapeRule(const glassine_custom_op &op, Node &node,
                                            const glassine_custom_node &described);

} // namespace glassine
