#pragma once

#include "support/LLVM.h"

namespace glassine {

/// A file that the build put into the compiler.
struct EmbeddedFile {
  const char *data;
  size_t size;

  StringRef bytes() const { return {data, size}; }
};

/// What every model of one architecture is linked with.
struct LinkerInputs {
  /// Prelinked with what it needs of libstdc++ and the unwinder.
  EmbeddedFile runtime;
  /// The symbols of the system's C library. The loader provides thread-local storage.
  EmbeddedFile libc, libm, libpthread, libdl, loader;
  /// Helpers for operations that a CPU lacks, such as float16 conversions.
  EmbeddedFile builtins;
};

extern "C" {
/// The text of glassine.h.
extern const EmbeddedFile glassineApiHeader;
extern const LinkerInputs glassineX86Inputs, glassineAArch64Inputs;
}

} // namespace glassine
