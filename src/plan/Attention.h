#pragma once

#include "ir/GraphOps.h"

namespace glassine {

/// The ops of an attention that starts with `scores`, in order: that product, elementwise ops, a
/// softmax over the last axis, elementwise ops, and the product with the values. Only the last has
/// users outside them. Empty if it starts none.
SmallVector<Operation *> matchAttention(MatMulOp scores);

} // namespace glassine
