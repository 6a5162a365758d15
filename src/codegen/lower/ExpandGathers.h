#pragma once

#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

/// Gives reads of scattered lanes two faster ways than x86's own gather, which takes several cycles
/// for each lane on AMD's CPUs and on those of Intel's that guard against Downfall. Lanes that lie
/// within one vector's length, as in an enlarged image, are one load and a permutation. Others are
/// loaded one by one.
void expandGathers(mlir::ModuleOp module, const Target &target);

} // namespace glassine
