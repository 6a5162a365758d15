#pragma once

#include "import/model/Model.h"
#include "ir/Dialect.h"

namespace onnx {
class NodeProto;
} // namespace onnx

/// Checks against ONNX's own definitions, which spare each op's importer from making them.
namespace glassine {

/// The model's version of ONNX's own domain. Throws `ModelError` if that is not supported, or with
/// a list of all the ops that are neither supported nor among `customOps`.
int64_t checkSupport(const Model &model, const CustomOps &customOps);

/// Throws `ModelError` unless the node of a supported op has the operands, results and attributes
/// that the op has in that opset. `operands` are their types in ONNX's notation, or empty for one
/// that is left out.
void checkAgainstSchema(const onnx::NodeProto &node, int64_t opset, ArrayRef<std::string> operands);

} // namespace glassine
