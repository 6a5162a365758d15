#pragma once

#include "tensor/Tensor.h"

namespace glassine {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The type that a file is wanted for, outermost first: float32 alone for a tensor, and otherwise
/// as in sequence, float32 or map, int64, float32. It settles only what the file leaves open.
using TypePath = ArrayRef<DType>;

} // namespace glassine
