#pragma once

#include "codegen/emit/Emitter.h"
#include "ir/ops/LoopOps.h"
#include "target/Target.h"

namespace glassine {

/// The result of a `gl.dot`, by the target's own instructions if it has them at that width.
/// Otherwise plain vector arithmetic gives the same integers, so any CPU can run any target's
/// loops.
Value expandDot(Emitter &emit, DotOp op, const Target &target);

} // namespace glassine
