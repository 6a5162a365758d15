#pragma once

namespace onnx {
class ModelProto;
} // namespace onnx

namespace glassine {

/// Throws `ModelError` if the model would pass a limit on its nodes, their bytes or their nesting
/// once its functions were inlined. It copies nothing, so it is quick however far they expand.
void checkModelSize(const onnx::ModelProto &model);

} // namespace glassine
