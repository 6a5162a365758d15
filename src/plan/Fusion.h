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
};

struct Fusion {
  std::vector<FusionGroup> groups;
  /// The ops that are computed only in the kernels that dequantise weights with them.
  llvm::DenseSet<Operation *> dequantizing;
};

/// Puts each other pointwise op and each anchor but a scatter in exactly one group.
Fusion fuse(GraphOp graph, const Decisions &decisions);

} // namespace glassine
