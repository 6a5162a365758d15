#pragma once

#include "support/LLVM.h"

#include <optional>
#include <string>

namespace glassine {

/// What the file system tells of whether a file has been written to.
struct FileStamp {
  /// Absent for a file that is so small that hashing it takes no time, or whose times cannot tell.
  static std::optional<FileStamp> ofLarge(StringRef path);
  /// A write to a mapped page changes the times only if the page was clean, so this writes all
  /// pages out. Returns whether it could.
  static bool noticeNextWrite(StringRef path);

  /// The device and the inode.
  std::string identity;
  /// The size and the times. One of those is the time of the last change, which no program can set.
  std::string version;
  /// Whether that change is so long ago that the next one will get another time.
  bool isSettled;
};

} // namespace glassine
