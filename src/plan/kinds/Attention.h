#pragma once

#include "ir/ops/GraphOps.h"

namespace glassine {

/// How many neighbouring heads of an attention in a kernel have the same keys and values: all along
/// its last batch axis, or else 1.
Dim headsPerGroup(AttentionOp attention);

} // namespace glassine
