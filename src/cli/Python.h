#pragma once

#include "support/LLVM.h"

#include <string>
#include <vector>

namespace glassine {

/// The command line that runs one of the Python package's commands, such as "generate".
std::vector<std::string> pythonCommandLine(StringRef command, ArrayRef<std::string> arguments);

/// Throws the `Error` for that command line, which could not be started with this `errno`.
[[noreturn]] void failToStartPython(StringRef command, int code);

} // namespace glassine
