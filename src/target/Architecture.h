#pragma once

#include "support/LLVM.h"

namespace glassine {

/// The architectures that Glassine compiles for, both on Linux with glibc.
enum class Architecture : uint8_t { X86, AArch64 };

/// The architecture that Glassine itself is running on.
Architecture hostArchitecture();

/// The triple in its usual spelling, such as "aarch64-linux-gnu".
StringRef tripleOf(Architecture architecture);
/// The architecture of any spelling of a triple, or the host's for "". Throws `Error` for another.
Architecture architectureNamed(StringRef triple);

} // namespace glassine
