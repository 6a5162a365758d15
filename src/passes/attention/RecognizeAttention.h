#pragma once

#include "ir/ops/GraphOps.h"

namespace glassine {

/// Visits each attention that the graph spells out, as its ops in order: a matrix product,
/// elementwise ops, a softmax over the last axis, elementwise ops, and the product with the values.
/// Only the last op has users outside them, and `visit` may replace it.
void forEachAttention(mlir::ModuleOp module, function_ref<void(ArrayRef<Operation *>)> visit);

} // namespace glassine
