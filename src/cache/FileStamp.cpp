#include "cache/FileStamp.h"

#include "support/Error.h"

#include <ctime>
#include <sys/stat.h>

namespace glassine {

/// Hashing this much takes about 10 ms.
constexpr int64_t largeFileBytes = 32 << 20;
/// The coarsest times that file systems keep.
constexpr int64_t timeStepSeconds = 2;

std::optional<FileStamp> FileStamp::ofLarge(StringRef path) {
  struct stat file = {};
  if (stat(path.str().c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
      file.st_size < largeFileBytes)
    return std::nullopt;
  return FileStamp{format("{0} {1}", file.st_dev, file.st_ino),
                   format("{0} {1}.{2} {3}.{4} ", file.st_size, file.st_mtim.tv_sec,
                          file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec),
                   std::time(nullptr) > file.st_ctim.tv_sec + timeStepSeconds};
}

} // namespace glassine
