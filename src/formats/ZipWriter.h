#pragma once

#include "formats/Zip.h"

namespace glassine {

/// Writes an uncompressed archive, which depends on nothing but its members, and keeps none of
/// them.
class ZipWriter {
public:
  explicit ZipWriter(llvm::raw_ostream &stream);

  void add(const ZipMember &member);
  /// Writes the directory, without which the archive cannot be read.
  void finish();

private:
  llvm::raw_ostream &stream;
  uint64_t start, memberCount = 0;
  std::string directory;
};

} // namespace glassine
