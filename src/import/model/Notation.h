#pragma once

#include "tensor/DType.h"

#include <string>

namespace glassine {

/// The element type for a type in ONNX's notation. Absent if Glassine does not support it.
std::optional<DType> dtypeOfNotation(StringRef notation);
/// "tensor(float)" for float32.
std::string tensorNotation(DType dtype);

} // namespace glassine
