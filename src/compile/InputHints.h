#pragma once

#include "tensor/Tensor.h"

#include <map>

namespace glassine {

/// What can be inferred from the graph about a valid value of one input.
struct InputHint {
  /// A shape that satisfies the guards together with the other inputs' shapes, if the search found
  /// one.
  Extents shape;
  /// The length of the shortest axis that its elements index.
  std::optional<int64_t> tableSize;
};

using InputHints = std::map<std::string, InputHint>;

} // namespace glassine
