#pragma once

namespace onnx {
class ModelProto;
} // namespace onnx

namespace glassine {

/// The oldest opset that the importer reads directly.
constexpr int oldestOpset = 7;

/// Rewrites a model whose opset is below `oldestOpset` in that one. Its nodes and tensors
/// keep their names, and its initializers are not touched. Throws `ModelError`.
void upgradeOldOpset(onnx::ModelProto &model);

} // namespace glassine
