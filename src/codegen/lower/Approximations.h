#pragma once

#include "codegen/emit/Numbers.h"
#include "target/Target.h"

namespace glassine {

/// A function of float32 vectors, as inline arithmetic. The bounds that the results keep are in
/// docs/numerics.md, and tests/python/test_math.py checks them.
struct Approximation {
  Number value;
  /// The lanes whose value is to come from the C library instead. Null if there are never any.
  Number isUnusual = {};
};

bool isApproximated(Operation *op);

/// Emits the arithmetic for such an op.
Approximation approximate(Emitter &emit, Operation *op, const Target &target);

} // namespace glassine
