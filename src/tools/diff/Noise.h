#pragma once

#include "interp/Bindings.h"
#include "ir/GraphOps.h"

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

/// How a tensor depends on the epsilon of the normalisation that it comes from. See Epsilon.h.
struct EpsilonSlope {
  /// The derivative of each element, in float64.
  Tensor slope;
  double epsilon = 0;
  /// The relative error that the rounding of the variances may cause, over all rows together.
  double rounding = 0;
  /// The op that has the epsilon.
  Operation *op = nullptr;
};

/// A tensor that the interpreter has computed.
struct Estimate {
  Tensor tensor;
  /// The error bound of each element in float64, or null if the tensor is exact. That of a list
  /// holds for all its items.
  Tensor noise;
  /// Whether some of the noise comes from a threshold that was within rounding.
  bool hasTie = false;
  /// Whether it depends on something that may rightly differ on the other side, such as a random
  /// draw.
  bool isUnrelated = false;
  /// Whether it depends on no input.
  bool isConstant = false;
  /// Whether it depends on the elements of an input, and not only on shapes.
  bool hasData = true;
  /// Null unless it comes from a normalisation.
  std::shared_ptr<const EpsilonSlope> byEpsilon;
};

/// Sets the noise of the results of an op without regions, and `hasTie` if the op makes one.
/// `storage` is what the other side keeps its floats in, if that is coarser than their types.
void addNoise(Operation *op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
              const Bindings &bindings, Precision storage);

} // namespace glassine
