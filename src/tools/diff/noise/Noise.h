#pragma once

#include "interp/Bindings.h"
#include "ir/ops/GraphOps.h"
#include "tools/diff/noise/Estimate.h"

/// How far a correct implementation may be from the interpreter, element by element. Each op adds
/// what its own rounding may do to what it makes of its operands' noise. Independent errors add as
/// squares, since worst cases would grow without bound from layer to layer.
namespace glassine {

using llvm::MutableArrayRef;

/// The noise of an element that could be anything. It is finite so that a weight of zero stops it.
constexpr double unbounded = 1e100;

/// How finely a float type rounds. Other types do not.
struct Precision {
  static Precision of(DType dtype);
  /// The coarser of the two.
  Precision operator|(Precision other) const {
    return {std::max(unit, other.unit), std::max(tiny, other.tiny)};
  }

  /// The largest relative error of one rounding, and the magnitude that may be lost to zero.
  double unit = 0, tiny = 0;
};

/// How the other side computes an op.
struct Arithmetic {
  /// What it keeps its floats in, if that is coarser than their types.
  Precision storage;
  /// Whether it convolves by Winograd's method, or rounds the rows of a product to 8 bits.
  bool approximates = false;
};

/// Whether an engine of which nothing is known may approximate the op.
bool mayBeApproximated(Operation *op);

/// Sets the noise of the results of an op without regions, and `hasTie` if the op makes one.
void addNoise(Operation *op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
              const Bindings &bindings, Arithmetic arithmetic);

/// The reduction whose result the op compares with that reduction's own input, as ArgMax does to
/// find its row's maximum. Null for any other op.
ReduceOp extremeSoughtBy(Operation *op);

namespace noise {
/// The part of `addNoise` for the runtime's routines.
void addCallNoise(CallOp op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
                  const Bindings &bindings, Precision storage);
} // namespace noise

} // namespace glassine
