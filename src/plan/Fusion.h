#pragma once

#include "ir/GraphOps.h"
#include "passes/Decisions.h"

#include <vector>

namespace glassine {

/// Ops that become one kernel, which runs where the last of them stands.
struct FusionGroup {
  /// In the graph's order.
  SmallVector<Operation *> ops;
  /// The op that dictates the loop nest, if one does.
  Operation *anchor = nullptr;
};

/// Puts each pointwise op and each anchor but a scatter in exactly one group. No op is duplicated.
std::vector<FusionGroup> fuse(GraphOp graph, const Decisions &decisions);

} // namespace glassine
