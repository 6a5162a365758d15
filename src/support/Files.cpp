#include "support/Files.h"

#include "support/Error.h"
#include "support/FileLedger.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <sys/mman.h>
#include <unistd.h>

namespace glassine {

namespace fs = llvm::sys::fs;

namespace {
/// As the deleter of a `MappedFile`'s owner, it tells that from other owners.
struct BufferDeleter {
  void operator()(void *) { buffer.reset(); }

  std::unique_ptr<llvm::MemoryBuffer> buffer;
};
} // namespace

MappedFile mapFile(StringRef path) {
  FileLedger::noteRead(path);
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    fail<Error>("cannot read '{0}': {1}", path, buffer.getError().message());
  llvm::MemoryBuffer *held = buffer->get();
  return {held->getBuffer(), std::shared_ptr<void>(held, BufferDeleter{std::move(*buffer)})};
}

void releasePages(const std::shared_ptr<const void> &owner) {
  auto *deleter = std::get_deleter<BufferDeleter>(owner);
  // Not `dontNeedIfMmap`, whose `posix_madvise` does nothing in glibc.
  if (deleter && deleter->buffer->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    madvise(const_cast<char *>(deleter->buffer->getBufferStart()), deleter->buffer->getBufferSize(),
            MADV_DONTNEED);
}

std::function<bool()> watchForWrites(StringRef path) {
  fs::file_status then;
  std::ignore = fs::status(path, then);
  return [then, path = path.str()] {
    fs::file_status now;
    return !fs::status(path, now) && fs::is_regular_file(now) &&
           now.getUniqueID() == then.getUniqueID() &&
           (now.getLastModificationTime() != then.getLastModificationTime() ||
            now.getSize() != then.getSize());
  };
}

bool isSpecialFile(StringRef path) { return fs::exists(path) && !fs::is_regular_file(path); }

std::string decodeText(StringRef bytes) {
  bytes.consume_front("\xEF\xBB\xBF");
  ArrayRef<char> units(bytes.data(), bytes.size());
  if (!llvm::hasUTF16ByteOrderMark(units))
    return bytes.str();
  std::string text;
  if (!llvm::convertUTF16ToUTF8String(units, text))
    fail<Error>("it starts as UTF-16 text, but is not valid as such");
  return text;
}

/// Gives `file` the owner and the mode of the file that it is to replace, if there is one.
static std::error_code copyAccessRights(StringRef replaced, StringRef file) {
  fs::file_status status;
  if (fs::status(replaced, status) || !fs::is_regular_file(status))
    return {};
  // Only root may give a file away, so the group is set by itself.
  std::ignore = chown(file.str().c_str(), status.getUser(), -1);
  bool keepsGroup = chown(file.str().c_str(), -1, status.getGroup()) == 0;
  return fs::setPermissions(file, keepsGroup ? status.permissions()
                                             : status.permissions() & ~fs::group_all);
}

void moveFile(StringRef from, StringRef to) {
  FileLedger::noteWrite(to);
  std::error_code code = copyAccessRights(to, from);
  if (code || (code = fs::rename(from, to)))
    fail<FileError>("cannot write '{0}': {1}", to, code.message());
}

// Not `llvm::writeToOutput`, which aborts when the disk is full and replaces links and devices.
void writeFile(StringRef path, function_ref<void(llvm::raw_pwrite_stream &)> write) {
  auto check = [&](std::error_code code) {
    if (code)
      fail<FileError>("cannot write '{0}': {1}", path, code.message());
  };
  auto writeTo = [&](int descriptor) {
    llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
    std::error_code code;
    {
      auto close = llvm::make_scope_exit([&] {
        stream.close();
        code = stream.error();
        stream.clear_error();
      });
      write(stream);
    }
    check(code);
  };

  int descriptor = -1;
  llvm::SmallString<128> target(path);
  if (isSpecialFile(path)) {
    check(fs::openFileForWrite(path, descriptor, fs::CD_OpenExisting));
    return writeTo(descriptor);
  }
  FileLedger::noteWrite(path);
  bool replaces = fs::exists(path);
  if (replaces)
    check(fs::real_path(path, target));

  // Only the file's own name is a pattern: the folder's may contain '%' too.
  llvm::SmallString<128> name, temporary(llvm::sys::path::parent_path(target));
  fs::createUniquePath(FileLedger::temporaryPrefix + "%%%%%%%%%%%%%%%%.tmp", name,
                       /*MakeAbsolute=*/false);
  llvm::sys::path::append(temporary, name);
  // The temporary file is private until it gets the mode of the file that it replaces.
  check(fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew, fs::OF_None,
                             replaces ? 0600 : 0666));
  auto discard = llvm::make_scope_exit([&] { std::remove(temporary.c_str()); });
  writeTo(descriptor);
  check(copyAccessRights(target, temporary));
  check(fs::rename(temporary, target));
  discard.release();
}

void writeFile(StringRef path, StringRef bytes) {
  writeFile(path, [&](llvm::raw_ostream &stream) { stream << bytes; });
}

} // namespace glassine
