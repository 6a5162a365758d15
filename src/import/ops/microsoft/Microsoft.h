#pragma once

#include "import/ops/Composites.h"
#include "import/ops/Ops.h"

/// ONNX Runtime's own ops. They mean what its CPU kernels compute, and ExtraSchemas.cpp has their
/// signatures.
namespace glassine::microsoft {

OpFamily attentionOps();
OpFamily blockOps();
OpFamily fusedOps();
OpFamily groupQueryOps();
OpFamily normalizationOps();
OpFamily quantizedOps();

// For what only its other back ends implement, or only its own sessions can arrange.
void refuseInput(Node &node, size_t index, StringRef name);
void refuseFlag(Node &node, StringRef name);

/// The entries of `table` along `axis`, as Gather picks them.
Value pick(Node &node, Value table, Value indices, int64_t axis = 0);

/// `x` plus a vector along its last axis, which may be null.
Value addBias(Node &node, Value x, Value bias);

} // namespace glassine::microsoft
