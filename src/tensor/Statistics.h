#pragma once

#include "tensor/Tensor.h"

namespace glassine {

struct Statistics {
  /// These four are of the finite elements, and NaN if there are none. `deviation` is the
  /// population's.
  double min = 0, max = 0, mean = 0, deviation = 0;
  int64_t nans = 0, infinities = 0, zeros = 0, denormals = 0;
  /// `min` and `max` as elements of the tensor's type, which a double may not hold. Empty if no
  /// element is finite.
  std::string minText, maxText;
};

Statistics statisticsOf(const Tensor &tensor);

/// On one line: "min -1.0  max 2.0  mean 0.5  std 1.5  nan 0  inf 0  zero 0  denormal 0".
std::string formatStatistics(const Statistics &statistics);

} // namespace glassine
