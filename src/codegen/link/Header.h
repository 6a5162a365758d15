#pragma once

#include "runtime/Program.h"
#include "support/LLVM.h"

namespace glassine {

/// The C identifier that stands for a library: "resnet_50" for "out/libresnet-50.so".
std::string modelNameFor(StringRef libraryPath);

/// The model's own name for `glassine_get_api`: "resnet_50_get_api".
std::string apiFunctionName(StringRef modelName);

/// The self-contained C header of a compiled model. Those of several models may be included
/// together.
std::string modelHeader(StringRef modelName, StringRef triple, const runtime::Program &program);

/// Whether `modelHeader` made the text, in this release or another.
bool isModelHeader(StringRef text);

} // namespace glassine
