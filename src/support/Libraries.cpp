#include "support/Libraries.h"

#include "support/Error.h"

#include <cstring>

namespace glassine {

Elf64_Ehdr readLibraryHeader(StringRef path, StringRef contents) {
  check(contents.starts_with(ELFMAG), "cannot read '{0}': it is not a shared library", path);
  Elf64_Ehdr header = {};
  std::memcpy(&header, contents.data(), std::min(sizeof header, contents.size()));
  // Section headers come last.
  size_t end = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  check(contents.size() >= std::max(sizeof header, end), "cannot read '{0}': it is truncated",
        path);
  return header;
}

} // namespace glassine
