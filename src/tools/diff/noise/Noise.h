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

/// Sets the noise of the results of an op without regions, and `hasTie` if the op makes one.
/// `storage` is what the other side keeps its floats in, if that is coarser than their types.
void addNoise(Operation *op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
              const Bindings &bindings, Precision storage);

namespace noise {
/// The part of `addNoise` for the runtime's routines.
void addCallNoise(CallOp op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
                  const Bindings &bindings, Precision storage);
} // namespace noise

} // namespace glassine
