#pragma once

#include "import/model/Model.h"
#include "ir/Constant.h"

namespace glassine {

/// Writes `proto`, which was made from `source`, to `path`. Initializers named in `fresh` get those
/// elements, and all other tensors the ones that `source` has for them. Large tensors go into a
/// file beside it if `prefersExternal` or protobuf's limit requires one; its path is
/// returned.
std::string writeModel(onnx::ModelProto &proto, const llvm::StringMap<Constant> &fresh,
                       const Model &source, MLIRContext *context, StringRef path,
                       bool prefersExternal);

/// Where `writeModel` would put external data.
inline std::string externalDataPath(StringRef path) { return path.str() + ".data"; }

} // namespace glassine
