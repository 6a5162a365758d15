#pragma once

#include "support/LLVM.h"

#include <functional>
#include <memory>
#include <string>

namespace llvm {
class raw_pwrite_stream;
} // namespace llvm

namespace glassine {

/// A file's contents, read-only. Copies share them.
struct MappedFile {
  /// Aligned for any element type.
  StringRef bytes;
  /// Keeps `bytes` alive, as a `Tensor`'s owner does.
  std::shared_ptr<void> owner;
};

/// Maps a file, or reads it if it is small or a pipe. Throws `Error` with the path and the cause.
MappedFile mapFile(StringRef path);

/// If `owner` is that of a mapping, lets the pages that have been read leave this process's memory.
/// They are read again when they are needed.
void releasePages(const std::shared_ptr<const void> &owner);

/// Returns a test of whether the file has been written to since now. One that is removed or
/// replaced has not: a mapping of it stays as it was.
std::function<bool()> watchForWrites(StringRef path);

/// Whether the path exists and is not a regular file, as a device or a pipe is not.
bool isSpecialFile(StringRef path);

/// Text as UTF-8, without the byte order mark or the UTF-16 that Windows programs may write.
/// Throws `Error` for invalid UTF-16.
std::string decodeText(StringRef bytes);

/// Replaces the file at `path` with what `write` writes, or else leaves it as it was, even if
/// `write` throws. A replaced file keeps its mode. Writes through a symbolic link, and straight
/// into a device or pipe. Throws `FileError` with the path and the cause, or `Error` for a conflict
/// in the `FileLedger`.
void writeFile(StringRef path, function_ref<void(llvm::raw_pwrite_stream &)> write);
void writeFile(StringRef path, StringRef bytes);

/// Replaces `to` atomically, as `writeFile` does. Both must be on one file system.
void moveFile(StringRef from, StringRef to);

} // namespace glassine
