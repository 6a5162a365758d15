#pragma once

#include "support/LLVM.h"

#include <string>

namespace glassine {

/// A user's name as part of a file's: short, visible, in its folder, and safe in a shell.
std::string fileStemFor(StringRef name, StringRef ifEmpty);

} // namespace glassine
