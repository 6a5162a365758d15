#pragma once

#include "tensor/Tensor.h"

#include <map>

namespace glassine {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The type that a file is wanted for, outermost first: float32 alone for a tensor, and otherwise
/// as in sequence, float32 or map, int64, float32. It settles only what the file leaves open.
using TypePath = ArrayRef<DType>;

/// The `TypePath` of each value that a file may hold, by its name.
using WantedTypes = std::map<std::string, SmallVector<DType>>;

} // namespace glassine
