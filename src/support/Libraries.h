#pragma once

#include "support/LLVM.h"

#include <elf.h>

namespace glassine {

/// The header of a shared library with these contents. Throws `ModelError` for another kind of
/// file, or for one that is cut short, on which the loader would die of a signal.
Elf64_Ehdr readLibraryHeader(StringRef path, StringRef contents);

} // namespace glassine
