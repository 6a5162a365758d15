#pragma once

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Point.h"

namespace glassine {

/// The least and the greatest of the float32 values that one call of a kernel has made so far.
///
/// They are compared as integers that have the same order. That order is total, with -0 below +0
/// and NaNs beyond the infinities, so the result does not depend on how threads share the values.
class Extremes {
public:
  /// The int32 elements of scratch memory that it needs.
  static constexpr int64_t scratchSize = 192;

  Extremes(Emitter &emit, Value scratch);

  /// Takes in vectors of one width, each with the point that it belongs to.
  void include(ArrayRef<std::pair<const Point *, Number>> values) const;
  /// The min or the max, which is NaN if any value was.
  Number result(Reduction kind) const;

private:
  Address slot(Reduction kind, Index position) const;

  Emitter *emit;
  Value scratch;
};

} // namespace glassine
