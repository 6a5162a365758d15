#pragma once

#include "tensor/Tensor.h"

#include <string>
#include <vector>

/// Zip archives as .npz files use them, through libzip.
namespace glassine {

/// Calls `visit` with each file in an archive, as a new tensor of bytes. Throws `Error` with the
/// cause.
void readZip(StringRef archive, function_ref<void(StringRef name, Tensor contents)> visit);

struct ZipMember {
  std::string name;
  /// The contents, in two pieces so that a tensor need not be copied behind its header.
  std::string head;
  StringRef tail;
};

/// Writes an uncompressed archive, whose bytes depend on nothing but its members. `gather` is only
/// called once the file is known to be writable. Throws as `writeFile` does.
void writeZip(StringRef path, function_ref<std::vector<ZipMember>()> gather);

} // namespace glassine
