#pragma once

namespace onnx {
class GraphProto;
} // namespace onnx

namespace glassine {

/// Turns sparse initializers and Constant's 'sparse_value' into dense tensors, at any depth.
void expandSparseTensors(onnx::GraphProto &graph);

} // namespace glassine
