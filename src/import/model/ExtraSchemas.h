#pragma once

#include "support/LLVM.h"

namespace onnx {
class OpSchema;
} // namespace onnx

namespace glassine {

/// The schema of an op that ONNX Runtime defines and libonnx does not, or null. `op` is written as
/// in the table of importers.
const onnx::OpSchema *findExtraSchema(StringRef op);

/// Throws `ModelError` for an op that ONNX Runtime writes only to suit the CPU that it optimises
/// for. The weights of its `nchwc` ops are shuffled in blocks of that CPU's vector width, which the
/// file does not record, so they cannot be read safely.
void refuseMachineLayout(StringRef op, StringRef nodeName);

} // namespace glassine
