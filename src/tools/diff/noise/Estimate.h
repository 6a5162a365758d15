#pragma once

#include "ir/Dialect.h"
#include "tensor/Tensor.h"

namespace glassine {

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

struct Derivation;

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
  /// Null unless it follows from a tie in an ArgMax or a TopK. See Ties.h.
  std::shared_ptr<const Derivation> byTie;
};

} // namespace glassine
