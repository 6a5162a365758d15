#include "formats/Zip.h"

#include "formats/ZipWriter.h"
#include "support/Error.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"

#include <zlib.h>

namespace glassine {
namespace {

using U16 = llvm::support::ulittle16_t;
using U32 = llvm::support::ulittle32_t;
using U64 = llvm::support::ulittle64_t;

// The records, as in PKWARE's APPNOTE.TXT. A 32-bit field that holds `seeZip64` has its value in
// the zip64 form of the record.
constexpr uint32_t seeZip64 = UINT32_MAX;
constexpr uint16_t zip64Version = 45, zip64Tag = 1;
constexpr uint16_t stored = 0, deflated = 8;
constexpr uint16_t encryptedFlag = 1, utf8Flag = 1 << 11;

struct FileInfo {
  U16 versionNeeded, flags, method, time, date;
  U32 crc, packedBytes, bytes;
  U16 nameBytes, extraBytes;
};

struct LocalHeader {
  static constexpr llvm::StringLiteral signature = "PK\3\4";
  FileInfo info;
};

struct DirectoryEntry {
  static constexpr llvm::StringLiteral signature = "PK\1\2";
  U16 versionMadeBy;
  FileInfo info;
  U16 commentBytes, disk, internalAttributes;
  U32 externalAttributes, offset;
};

struct End64 {
  static constexpr llvm::StringLiteral signature = "PK\6\6";
  U64 remainingBytes;
  U16 versionMadeBy, versionNeeded;
  U32 disk, directoryDisk;
  U64 entriesOnDisk, entries, directoryBytes, directoryOffset;
};

struct End64Locator {
  static constexpr llvm::StringLiteral signature = "PK\6\7";
  U32 disk;
  U64 offset;
  U32 disks;
};

struct End {
  static constexpr llvm::StringLiteral signature = "PK\5\6";
  U16 disk, directoryDisk, entriesOnDisk, entries;
  U32 directoryBytes, directoryOffset;
  U16 commentBytes;
};

void expect(bool condition) {
  if (!condition)
    fail<Error>("the zip archive is damaged or cut short");
}

StringRef take(StringRef &rest, uint64_t count) {
  expect(count <= rest.size());
  return std::exchange(rest, rest.drop_front(count)).take_front(count);
}

template <typename T>
T take(StringRef &rest) {
  if constexpr (requires { T::signature; })
    expect(rest.consume_front(T::signature));
  return *reinterpret_cast<const T *>(take(rest, sizeof(T)).data());
}

template <typename T>
void put(llvm::raw_ostream &stream, const T &record) {
  if constexpr (requires { T::signature; })
    stream << T::signature;
  stream.write(reinterpret_cast<const char *>(&record), sizeof record);
}

uint32_t checksum(StringRef bytes, uint32_t before = 0) {
  // zlib takes a null pointer as a request to start again.
  return bytes.empty() ? before : crc32_z(before, bytes.bytes_begin(), bytes.size());
}

StringRef findDirectory(StringRef archive) {
  size_t position = archive.drop_back(std::min(archive.size(), sizeof(End))).rfind(End::signature);
  StringRef rest = archive.substr(position);
  auto end = take<End>(rest);
  uint64_t offset = end.directoryOffset, bytes = end.directoryBytes;

  rest = archive.take_front(position).take_back(4 + sizeof(End64Locator));
  if (rest.starts_with(End64Locator::signature)) {
    rest = archive.substr(take<End64Locator>(rest).offset);
    auto end64 = take<End64>(rest);
    offset = end64.directoryOffset;
    bytes = end64.directoryBytes;
  }
  rest = archive.substr(offset);
  return take(rest, bytes);
}

StringRef findZip64Fields(StringRef extra) {
  while (extra.size() >= 4) {
    uint16_t tag = take<U16>(extra), bytes = take<U16>(extra);
    StringRef fields = take(extra, bytes);
    if (tag == zip64Tag)
      return fields;
  }
  return {};
}

/// A member as the directory lists it.
struct Listing {
  FileInfo info;
  StringRef name;
  uint64_t bytes, packedBytes, offset;
};

std::vector<Listing> listFiles(StringRef archive) {
  std::vector<Listing> files;
  for (StringRef directory = findDirectory(archive); !directory.empty();) {
    auto entry = take<DirectoryEntry>(directory);
    const FileInfo &info = entry.info;
    StringRef name = take(directory, info.nameBytes);
    StringRef wide = findZip64Fields(take(directory, info.extraBytes));
    take(directory, entry.commentBytes);
    auto widen = [&](uint32_t field) -> uint64_t {
      return field == seeZip64 ? take<U64>(wide).value() : field;
    };
    Listing file{info, name, widen(info.bytes), widen(info.packedBytes), widen(entry.offset)};
    if (!name.ends_with("/"))
      files.push_back(file);
  }
  return files;
}

/// Refuses an archive that would take far more memory than its size suggests.
void checkExpansion(ArrayRef<Listing> files, uint64_t archiveBytes) {
  // Only nearly constant data shrinks so much, and so an ordinary archive passes at any size.
  constexpr uint64_t ordinaryBytes = uint64_t{1} << 30, ordinaryRatio = 100;
  uint64_t bytes = 0, packedBytes = 0;
  for (const Listing &file : files) {
    bytes = llvm::SaturatingAdd(bytes, file.bytes);
    packedBytes = llvm::SaturatingAdd(packedBytes, file.packedBytes);
  }
  // Members that share their bytes could expand without limit.
  expect(packedBytes <= archiveBytes);
  if (bytes > ordinaryBytes && bytes / ordinaryRatio > archiveBytes)
    fail<Error>("it expands to {0} MiB, which is over both {1} MiB and {2} times its size\n"
                "  hint: if that is meant, save it with np.savez, which does not compress",
                bytes >> 20, ordinaryBytes >> 20, ordinaryRatio);
}

std::string inflateAll(StringRef packed, uint64_t bytes) {
  // Deflate cannot do better than this, so a larger size is refused before it is allocated.
  constexpr uint64_t bestRatio = 1032;
  expect(bytes / bestRatio <= packed.size());
  std::string contents(bytes, '\0');
  z_stream stream = {.next_in = const_cast<Bytef *>(packed.bytes_begin()),
                     .next_out = reinterpret_cast<Bytef *>(contents.data())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, UINT32_MAX);
    stream.avail_out = std::min<uint64_t>(bytes - stream.total_out, UINT32_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  expect(status == Z_STREAM_END && stream.total_out == bytes);
  return contents;
}

} // namespace

void readZip(StringRef archive, function_ref<void(StringRef name, StringRef contents)> visit) {
  std::vector<Listing> files = listFiles(archive);
  checkExpansion(files, archive.size());
  for (const auto &[info, name, bytes, packedBytes, offset] : files) {
    StringRef rest = archive.substr(offset);
    if (info.flags & encryptedFlag)
      fail<Error>("'{0}' is encrypted", name);
    if (info.method != stored && info.method != deflated)
      fail<Error>("'{0}' is compressed by zip method {1}, and only deflate is supported", name,
                  info.method.value());
    FileInfo local = take<LocalHeader>(rest).info;
    take(rest, local.nameBytes + local.extraBytes);
    StringRef contents = take(rest, packedBytes);

    std::string inflated;
    if (info.method == deflated) {
      inflated = inflateAll(contents, bytes);
      contents = inflated;
    }
    if (checksum(contents) != info.crc)
      fail<Error>("'{0}' is damaged: its checksum is wrong", name);
    visit(name, contents);
  }
}

ZipWriter::ZipWriter(llvm::raw_ostream &stream) : stream(stream), start(stream.tell()) {}

void ZipWriter::add(const ZipMember &member) {
  // Every size is written in zip64 form, so that large archives take no separate path.
  struct Zip64Fields {
    U16 tag, fieldBytes;
    U64 bytes, packedBytes, offset;
  };
  constexpr uint16_t newYear1980 = 1 << 5 | 1;

  llvm::raw_string_ostream directoryStream(directory);
  const auto &[name, head, tail] = member;
  if (name.size() > UINT16_MAX || StringRef(name).contains('\0'))
    fail<Error>("a zip archive cannot hold the name '{0}'", StringRef(name).take_front(100));
  U64 bytes(head.size() + tail.size());
  Zip64Fields wide = {U16(zip64Tag), U16(3 * sizeof(U64)), bytes, bytes,
                      U64(stream.tell() - start)};
  FileInfo info = {.versionNeeded = U16(zip64Version),
                   .flags = U16(utf8Flag),
                   .method = U16(stored),
                   .date = U16(newYear1980),
                   .crc = U32(checksum(tail, checksum(head))),
                   .packedBytes = U32(seeZip64),
                   .bytes = U32(seeZip64),
                   .nameBytes = U16(name.size()),
                   .extraBytes = U16(sizeof wide)};
  put(stream, LocalHeader{info});
  put(stream << name, wide);
  stream << head << tail;
  put(directoryStream, DirectoryEntry{U16(zip64Version), info, {}, {}, {}, {}, U32(seeZip64)});
  put(directoryStream << name, wide);
  ++memberCount;
}

void ZipWriter::finish() {
  uint64_t offset = stream.tell() - start;
  stream << directory;
  // NumPy recognises an empty archive only by the plain end record at its start.
  if (memberCount == 0)
    return put(stream, End{});
  U64 count(memberCount);
  put(stream, End64{U64(sizeof(End64) - sizeof(U64)), U16(zip64Version), U16(zip64Version), U32(0),
                    U32(0), count, count, U64(directory.size()), U64(offset)});
  put(stream, End64Locator{U32(0), U64(offset + directory.size()), U32(1)});
  put(stream, End{U16(0), U16(0), U16(UINT16_MAX), U16(UINT16_MAX), U32(seeZip64), U32(seeZip64)});
}

} // namespace glassine
