#pragma once

#include "support/LLVM.h"

#include <vector>

namespace onnx {
class NodeProto;
} // namespace onnx

namespace glassine {

class Model;

/// The ops that can be imported, sorted. Those outside ONNX's own domain are named with theirs.
std::vector<StringRef> supportedOps();

/// Whether it has an op that only the user can supply. Subgraphs count too.
bool needsCustomOps(const Model &model);
bool needsCustomOps(const onnx::NodeProto &node);

} // namespace glassine
