#pragma once

#include "ir/ops/GraphOps.h"

namespace glassine {

/// Orders the ops between the block's stores so that independent chains advance together. A core
/// looks only some dozens of instructions ahead, which is less than two exponentials.
void interleaveChains(mlir::Block &block);

} // namespace glassine
