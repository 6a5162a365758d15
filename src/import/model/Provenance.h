#pragma once

#include "support/LLVM.h"

#include <string>

namespace onnx {
class NodeProto;
} // namespace onnx

/// What the exporter tells of where a node came from.
namespace glassine {

/// The node's name, or one made from its op and its index in the file, such as `Conv_12`.
std::string nodeName(const onnx::NodeProto &node, int64_t index);

/// The dotted path of the PyTorch module, or an empty string.
std::string modulePath(const onnx::NodeProto &node);

/// The innermost "file:line" of the user's own code, or an empty string.
std::string sourceLine(const onnx::NodeProto &node);

} // namespace glassine
