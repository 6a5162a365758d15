#pragma once

#include "ir/ops/GraphOps.h"
#include "passes/Decisions.h"

#include <vector>

namespace glassine {

/// Ops that become one kernel, which runs where the last of them stands.
struct FusionGroup {
  /// The ops, in the graph's order.
  SmallVector<Operation *> ops;
  /// The op that dictates the loop nest, if one does.
  Operation *anchor = nullptr;
  /// Whether the kernel also computes the anchor's weights, from smaller constants.
  bool dequantizesWeights = false;
  /// Minima and maxima of whole tensors that the kernel finds as it makes them, each with the
  /// result among `ops` that it reduces.
  SmallVector<std::pair<ReduceOp, Value>, 0> extremes;
};

struct Fusion {
  std::vector<FusionGroup> groups;
  /// The ops that are computed only in the kernels that dequantise weights with them.
  llvm::DenseSet<Operation *> dequantizing;
  /// The `gl.dequantize` ops that each of their users repeats, so that only integers are stored.
  llvm::DenseSet<Operation *> repeated;

  /// The operands of `op`, where a repeated op's own take its place.
  SmallVector<mlir::OpOperand *> sourcesOf(Operation *op) const;
};

/// Puts each other pointwise op and each anchor but a scatter in exactly one group, among its ops
/// or its extremes.
Fusion fuse(GraphOp graph, const Decisions &decisions);

} // namespace glassine
