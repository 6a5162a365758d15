#include "cache/Cache.h"

#include "cache/FileStamp.h"
#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/Files.h"
#include "support/UserFolder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/// The linker puts this at the start of the binary that holds the compiler.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace glassine {

namespace fs = llvm::sys::fs;

constexpr int64_t defaultMaxBytes = int64_t{10} << 30;
/// A temporary file that has not changed for this long was left by a killed process.
constexpr std::chrono::hours abandonedAfter{1};

/// The GNU build id, which the linker makes from all of our code and the embedded runtime.
static StringRef buildIdentity() {
  const char *base = reinterpret_cast<const char *>(&__ehdr_start);
  const auto *segments = reinterpret_cast<const Elf64_Phdr *>(base + __ehdr_start.e_phoff);
  for (const Elf64_Phdr &segment : ArrayRef(segments, __ehdr_start.e_phnum)) {
    if (segment.p_type != PT_NOTE)
      continue;
    for (uint64_t offset = 0; offset < segment.p_memsz;) {
      const char *start = base + segment.p_vaddr + offset;
      const auto &note = *reinterpret_cast<const Elf64_Nhdr *>(start);
      uint64_t contents = llvm::alignTo(sizeof note + note.n_namesz, segment.p_align);
      if (note.n_type == NT_GNU_BUILD_ID && StringRef(start + sizeof note) == "GNU")
        return {start + contents, note.n_descsz};
      offset += llvm::alignTo(contents + note.n_descsz, segment.p_align);
    }
  }
  throw InternalError("Glassine was linked without --build-id");
}

Digest Cache::keyFor(StringRef kind) {
  Digest key;
  key << buildIdentity() << LLVM_VERSION_STRING << kind;
  return key;
}

void Cache::restoreFolder() const { makePrivateFolder(path); }

static int64_t readSizeCap() try {
  StringRef text(std::getenv("GLASSINE_CACHE_SIZE"));
  return text.empty() ? defaultMaxBytes : parseSize(text);
} catch (const Error &error) {
  fail<Error>("in GLASSINE_CACHE_SIZE, {0}", error.what());
}

/// Sets the file's access time, since most file systems are mounted not to update it on a read.
static void markUsed(const std::string &file) {
  timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
  utimensat(AT_FDCWD, file.c_str(), times, 0);
}

Cache Cache::open(const Options &options, const Reporter &reporter) {
  Cache cache;
  try {
    if (options.cache) {
      cache.maxBytes = readSizeCap();
      std::string folder = userCacheFolder();
      makePrivateFolder(folder);
      cache.path = folder;
    }
  } catch (const Error &error) {
    warnOfCache(reporter, error.what());
  }
  return cache;
}

void warnOfCache(const Reporter &reporter, StringRef cause) {
  reporter.warn(format("the compiled model is not cached: {0}\n"
                       "  hint: set GLASSINE_CACHE_DIR to a folder of your own",
                       cause));
}

std::optional<std::string> Cache::findRecord(StringRef key) const {
  std::string file = pathOf(recordName(key));
  if (!isOn() || !fs::is_regular_file(file))
    return std::nullopt;
  auto contents = llvm::MemoryBuffer::getFile(file);
  if (!contents)
    return std::nullopt;
  markUsed(file);
  auto [digest, record] = (*contents)->getBuffer().split('\n');
  return digest == digestOf(record) ? std::optional(record.str()) : std::nullopt;
}

void Cache::storeRecord(StringRef key, StringRef record) const {
  // A separate ledger, since one command may rightly store the same entry twice.
  FileLedger apart;
  if (isOn())
    writeFile(pathOf(recordName(key)), digestOf(record) + "\n" + record.str());
}

std::optional<ModelRecord> Cache::findModel(StringRef digest) const {
  return decode<ModelRecord>(findRecord((keyFor("model") << digest).str()).value_or(""));
}

void Cache::tryToStore(StringRef key, StringRef record) const {
  try {
    storeRecord(key, record);
  } catch (const Error &) {
    // A compilation will fail to store its result too, and warn.
  }
}

void Cache::storeModel(StringRef digest, const ModelRecord &record) const {
  tryToStore((keyFor("model") << digest).str(), encode(record));
}

static std::string keyOf(const FileStamp &stamp) {
  return (Cache::keyFor("digest") << stamp.identity).str();
}

std::optional<std::string> Cache::digestOfUnchanged(StringRef file) const {
  std::optional<FileStamp> stamp = isOn() ? FileStamp::ofLarge(file) : std::nullopt;
  if (!stamp)
    return digestOfFile(file);
  std::string record = findRecord(keyOf(*stamp)).value_or("");
  if (StringRef known = record; known.consume_front(stamp->version))
    return known.str();
  bool mayRemember = stamp->isSettled && FileStamp::noticeNextWrite(file);
  std::optional<std::string> digest = digestOfFile(file);
  if (std::optional<FileStamp> after = FileStamp::ofLarge(file);
      digest && mayRemember && after && after->identity == stamp->identity &&
      after->version == stamp->version)
    tryToStore(keyOf(*stamp), stamp->version + *digest);
  return digest;
}

void Cache::rememberDigest(StringRef name) const {
  if (std::optional<FileStamp> stamp = FileStamp::ofLarge(pathOf(name)))
    tryToStore(keyOf(*stamp), stamp->version + llvm::sys::path::stem(name).str());
}

std::optional<std::string> Cache::findFile(StringRef name) const {
  if (!isOn() || digestOfUnchanged(pathOf(name)) != llvm::sys::path::stem(name))
    return std::nullopt;
  markUsed(pathOf(name));
  rememberDigest(name);
  return pathOf(name);
}

std::string Cache::storeFile(StringRef file) const {
  std::optional<std::string> digest = digestOfFile(file);
  if (!digest)
    fail<FileError>("cannot read '{0}'", file);
  std::string name = *digest + llvm::sys::path::extension(file).str();
  FileLedger apart;
  // Keeping the older file lets all who map it share its pages.
  if (!findFile(name)) {
    moveFile(file, pathOf(name));
    rememberDigest(name);
  }
  return name;
}

// Not LLVM's `pruneCache`, which would leave the temporary folders, and aborts if it cannot
// `statfs`.
void Cache::evict(ArrayRef<std::string> newest) const {
  std::vector<std::tuple<llvm::sys::TimePoint<>, int64_t, std::string>> files;
  std::error_code code;
  for (fs::directory_iterator entry(path, code, /*follow_symlinks=*/false), end;
       !code && entry != end; entry.increment(code)) {
    llvm::ErrorOr<fs::basic_file_status> status = entry->status();
    if (!status)
      continue;
    if (!llvm::sys::path::filename(entry->path()).starts_with(FileLedger::temporaryPrefix))
      files.emplace_back(status->getLastAccessedTime(), status->getSize(), entry->path());
    else if (std::chrono::system_clock::now() - status->getLastModificationTime() > abandonedAfter)
      std::ignore = fs::is_directory(*status) ? fs::remove_directories(entry->path())
                                              : fs::remove(entry->path());
  }
  llvm::sort(files, std::greater());
  int64_t kept = 0;
  for (const auto &[used, bytes, file] : files) {
    if (kept + bytes <= maxBytes)
      kept += bytes;
    else if (maxBytes == 0 || !llvm::is_contained(newest, llvm::sys::path::filename(file)))
      std::ignore = fs::remove(file);
  }
}

} // namespace glassine
