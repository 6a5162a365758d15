#pragma once

#include "support/LLVM.h"

#include <string>

namespace llvm {
class raw_ostream;
} // namespace llvm

/// As much of the zip format as .npz files use.
namespace glassine {

/// Calls `visit` with each file in an archive. Throws `Error` with the cause.
void readZip(StringRef archive, function_ref<void(StringRef name, StringRef contents)> visit);

struct ZipMember {
  std::string name;
  /// The contents, in two pieces so that neither need be copied.
  std::string head;
  StringRef tail;
};

} // namespace glassine
