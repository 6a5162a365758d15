#include "support/TemporaryFolder.h"

#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/UserFolder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdlib>
#include <cstring>

namespace glassine {

namespace fs = llvm::sys::fs;

static std::string makeFolderIn(StringRef parent) {
  llvm::SmallString<128> folder(parent);
  std::ignore = fs::make_absolute(folder);
  // Not LLVM's function, which would also replace each '%' in the parent's name.
  std::string path = format("{0}/{1}XXXXXX", folder, FileLedger::temporaryPrefix);
  if (!mkdtemp(path.data()))
    fail<FileError>("cannot write in '{0}': {1}", parent, std::strerror(errno));
  return path;
}

TemporaryFolder::TemporaryFolder(StringRef parent) : path(makeFolderIn(parent)) {}

TemporaryFolder::TemporaryFolder() {
  llvm::SmallString<128> system;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, system);
  try {
    path = makeFolderIn(system);
  } catch (const Error &error) {
    // A container often has one writable volume, which is then the cache's.
    try {
      makePrivateFolder(userCacheFolder());
      path = makeFolderIn(userCacheFolder());
    } catch (const Error &) {
      fail<FileError>("{0}\n  hint: set TMPDIR to a writable folder", error.what());
    }
  }
}

TemporaryFolder::~TemporaryFolder() { std::ignore = fs::remove_directories(path); }

} // namespace glassine
