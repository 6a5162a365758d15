#pragma once

#include "tensor/Support.h"

namespace onnx {
class OpSchema;
} // namespace onnx

namespace glassine {

/// The schema of an op that ONNX Runtime defines and libonnx does not, or null. `op` is written as
/// in the table of importers.
const onnx::OpSchema *findExtraSchema(StringRef op);

} // namespace glassine
