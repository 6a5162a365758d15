#pragma once

#include "tensor/Tensor.h"

#include <map>

namespace glassine {

/// What a graph shows of an input that it would accept.
struct InputHint {
  /// With the other inputs' shapes, it satisfies the guards if any were found that do.
  Extents shape;
  /// The length of the shortest axis that its elements index.
  std::optional<int64_t> tableSize;
};

using InputHints = std::map<std::string, InputHint>;

} // namespace glassine
