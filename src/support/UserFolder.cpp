#include "support/UserFolder.h"

#include "support/Error.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdlib>
#include <unistd.h>

namespace glassine {

namespace fs = llvm::sys::fs;

std::string userCacheFolder() {
  llvm::SmallString<128> folder(StringRef(std::getenv("GLASSINE_CACHE_DIR")));
  if (folder.empty()) {
    folder = StringRef(std::getenv("XDG_CACHE_HOME"));
    // The XDG specification has an empty or relative path ignored.
    if (!llvm::sys::path::is_absolute(folder)) {
      if (!llvm::sys::path::home_directory(folder))
        throw FileError("there is no home folder");
      llvm::sys::path::append(folder, ".cache");
    }
    llvm::sys::path::append(folder, "glassine");
  }
  llvm::sys::path::append(folder, format("user-{0}", geteuid()));
  std::ignore = fs::make_absolute(folder);
  return folder.str().str();
}

void makePrivateFolder(StringRef folder) {
  auto check = [&](std::error_code code) {
    if (code)
      fail<FileError>("cannot make '{0}': {1}", folder, code.message());
  };
  fs::file_status status;
  check(fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all));
  check(fs::status(folder, status));
  if (status.getUser() != geteuid() ||
      (status.permissions() & (fs::group_write | fs::others_write)))
    fail<FileError>("other users can write in '{0}'", folder);
}

} // namespace glassine
