#pragma once

#include "support/LLVM.h"

#include <vector>

namespace glassine {

/// The ops that can be imported, sorted. Those outside ONNX's own domain are named with theirs.
std::vector<StringRef> supportedOps();

} // namespace glassine
