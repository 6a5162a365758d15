#pragma once

namespace onnx {
class ModelProto;
} // namespace onnx

namespace glassine {

/// Replaces each call of one of the model's own functions with its nodes. Throws `ModelError` if
/// they call themselves or make too many.
void inlineLocalFunctions(onnx::ModelProto &model);

} // namespace glassine
