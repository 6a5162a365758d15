#include "cache/FileStamp.h"

#include "support/Error.h"

#include <ctime>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

namespace glassine {

/// Hashing this much takes about 10 ms.
constexpr int64_t largeFileBytes = 32 << 20;
/// The coarsest times that file systems keep.
constexpr int64_t timeStepSeconds = 2;

/// Whether a file there has new times after any write. In memory, a write to a mapping has none,
/// and over a network they come late.
static bool keepsTimes(const char *path) {
  struct statfs system = {};
  return statfs(path, &system) == 0 &&
         llvm::is_contained<int64_t>({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                      F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC},
                                     system.f_type);
}

bool FileStamp::noticeNextWrite(StringRef path) {
  int file = open(path.str().c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return false;
  bool isFlushed = fdatasync(file) == 0;
  close(file);
  return isFlushed;
}

std::optional<FileStamp> FileStamp::ofLarge(StringRef path) {
  struct stat file = {};
  if (stat(path.str().c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
      file.st_size < largeFileBytes || !keepsTimes(path.str().c_str()))
    return std::nullopt;
  return FileStamp{format("{0} {1}", file.st_dev, file.st_ino),
                   format("{0} {1}.{2} {3}.{4} ", file.st_size, file.st_mtim.tv_sec,
                          file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec),
                   std::time(nullptr) > file.st_ctim.tv_sec + timeStepSeconds};
}

} // namespace glassine
