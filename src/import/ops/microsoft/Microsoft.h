#pragma once

#include "import/ops/Bounds.h"
#include "import/ops/Composites.h"
#include "import/ops/Ops.h"

/// ONNX Runtime's own ops. They mean what its CPU kernels compute, and ExtraSchemas.cpp has their
/// signatures.
namespace glassine::microsoft {

OpFamily attentionOps();
OpFamily blockOps();
OpFamily experimentalOps();
OpFamily fusedOps();
OpFamily groupQueryOps();
OpFamily normalizationOps();
OpFamily quantizedOps();
OpFamily rotaryOps();

// Refuses an input that only ONNX Runtime's other back ends implement, or that only its own
// sessions can supply.
void refuseInput(Node &node, size_t index, StringRef name);
void refuseFlag(Node &node, StringRef name);

/// For the flags that ONNX Runtime compares with 1. It saves -1 as the default of some.
inline bool isOn(Node &node, StringRef flag) { return node.intAttr(flag) == 1; }

/// The entries of `table` along `axis`, as Gather picks them.
Value pick(Node &node, Value table, Value indices, int64_t axis = 0);

/// `x` plus a vector along its last axis, which may be null.
Value addBias(Node &node, Value x, Value bias);

/// The first `count` numbers that the bytes hold along their last axis, lowest bits first.
Value unpackBytes(Node &node, Value bytes, int64_t bits, const Dim &count);

/// Requires the shape [batch or 1, heads or 1, queries, keys] of an 'attention_bias'.
Value conformScoreBias(Node &node, Value bias, Shape scores);

/// ScaledTanh or ParametricSoftplus, which are `alpha * f(beta * x)`.
Value scaledActivation(Node &node, StringRef op, Value x, float alpha, float beta);

} // namespace glassine::microsoft
