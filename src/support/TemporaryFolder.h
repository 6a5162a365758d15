#pragma once

#include "support/LLVM.h"

#include <string>

namespace glassine {

/// A new private folder, which is removed with its contents.
class TemporaryFolder {
public:
  /// In the system's folder for temporary files or, where that cannot be written, in the cache's.
  /// Both throw `FileError`.
  TemporaryFolder();
  explicit TemporaryFolder(StringRef parent);
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  /// The absolute path that a file of that name would have.
  std::string file(StringRef name) const { return path + "/" + name.str(); }

private:
  std::string path;
};

} // namespace glassine
