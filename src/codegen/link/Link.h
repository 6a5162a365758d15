#pragma once

#include "support/LLVM.h"
#include "target/Architecture.h"

#include <string>

namespace glassine {

/// Links ELF objects, one of which defines the hidden symbol `glassine_image`, with the runtime
/// into a shared library that needs only the system's C library. It exports `glassine_get_api` and
/// the alias for `modelName`, which comes from `modelNameFor`. It has no soname, so it may be
/// renamed. Throws `Error` if the file cannot be written, leaving any older one as it was.
void linkLibrary(ArrayRef<std::string> objects, Architecture architecture, StringRef modelName,
                 StringRef outputPath);

} // namespace glassine
