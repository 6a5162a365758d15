#include "formats/Zip.h"

#include "support/Error.h"
#include "support/Files.h"

#include "llvm/Support/MathExtras.h"

#include <zip.h>

namespace glassine {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// Takes ownership of the source. Null if it cannot be opened.
static Archive openArchive(zip_source_t *source, int flags) {
  Archive archive(zip_open_from_source(source, flags, nullptr), zip_discard);
  if (!archive)
    zip_source_free(source);
  return archive;
}

//===--- Reading ----------------------------------------------------------------------------===//

static void expectIntact(bool condition) {
  if (!condition)
    fail<Error>("the zip archive is damaged or cut short");
}

/// Refuses an archive that would take far more memory than its size suggests.
static void checkExpansion(ArrayRef<zip_stat_t> files, uint64_t archiveBytes) {
  // Only nearly constant data shrinks so much, and so an ordinary archive passes at any size.
  constexpr uint64_t ordinaryBytes = uint64_t{1} << 30, ordinaryRatio = 100;
  uint64_t bytes = 0, packedBytes = 0;
  for (const zip_stat_t &file : files) {
    bytes = llvm::SaturatingAdd(bytes, file.size);
    packedBytes = llvm::SaturatingAdd(packedBytes, file.comp_size);
  }
  // Members that share their bytes could expand without limit.
  expectIntact(packedBytes <= archiveBytes);
  if (bytes > ordinaryBytes && bytes / ordinaryRatio > archiveBytes)
    fail<Error>("it expands to {0} MiB, which is over both {1} MiB and {2} times its size\n"
                "  hint: if that is meant, save it with np.savez, which does not compress",
                bytes >> 20, ordinaryBytes >> 20, ordinaryRatio);
}

static Tensor readMember(zip_t *archive, const zip_stat_t &file) {
  if (file.encryption_method != ZIP_EM_NONE)
    fail<Error>("'{0}' is encrypted", file.name);
  if (file.comp_method != ZIP_CM_STORE && file.comp_method != ZIP_CM_DEFLATE)
    fail<Error>("'{0}' is compressed by zip method {1}, and only deflate is supported", file.name,
                file.comp_method);
  // Deflate cannot do better than this, so a larger size is refused before it is allocated.
  constexpr uint64_t bestRatio = 1032;
  expectIntact(file.size / bestRatio <= file.comp_size);
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive, file.index, 0),
                                                            zip_fclose);
  expectIntact(member != nullptr);
  Tensor contents = Tensor::uninitialized(DType::U8, static_cast<int64_t>(file.size));
  // libzip verifies the checksum only when a read reaches the end.
  char beyond = 0;
  bool isWhole = std::cmp_equal(zip_fread(member.get(), contents.data(), file.size), file.size) &&
                 zip_fread(member.get(), &beyond, 1) == 0;
  if (zip_error_code_zip(zip_file_get_error(member.get())) == ZIP_ER_CRC)
    fail<Error>("'{0}' is damaged: its checksum is wrong", file.name);
  expectIntact(isWhole);
  return contents;
}

void readZip(StringRef bytes, function_ref<void(StringRef name, Tensor contents)> visit) {
  Archive archive =
      openArchive(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), ZIP_RDONLY);
  expectIntact(archive != nullptr);
  std::vector<zip_stat_t> files(zip_get_num_entries(archive.get(), 0));
  for (auto [index, file] : llvm::enumerate(files))
    expectIntact(zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &file) == 0);
  std::erase_if(files, [](const zip_stat_t &file) { return StringRef(file.name).ends_with("/"); });
  checkExpansion(files, bytes.size());
  for (const zip_stat_t &file : files)
    visit(file.name, readMember(archive.get(), file));
}

//===--- Writing ----------------------------------------------------------------------------===//

namespace {
/// A stream as the empty file that libzip replaces. libzip seeks back to complete each header.
struct Destination {
  static zip_int64_t serve(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    auto &[stream, position] = *static_cast<Destination *>(user);
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_WRITE:
      if (std::cmp_less(position, stream.tell()))
        stream.pwrite(static_cast<const char *>(data), size, position);
      else
        stream.write(static_cast<const char *>(data), size);
      position += static_cast<zip_int64_t>(size);
      return static_cast<zip_int64_t>(size);
    case ZIP_SOURCE_SEEK_WRITE:
      position = zip_source_seek_compute_offset(position, stream.tell(), data, size, nullptr);
      return position < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL_WRITE:
      return position;
    default:
      return 0;
    }
  }

  llvm::raw_pwrite_stream &stream;
  zip_int64_t position = 0;
};
} // namespace

static void writeMembers(llvm::raw_pwrite_stream &stream, ArrayRef<ZipMember> members) {
  Destination destination{stream};
  Archive archive =
      openArchive(zip_source_function_create(Destination::serve, &destination, nullptr),
                  ZIP_CREATE | ZIP_TRUNCATE);
  if (!archive)
    throw std::bad_alloc();
  zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
  for (const auto &[name, head, tail] : members) {
    if (name.size() > UINT16_MAX || StringRef(name).contains('\0'))
      fail<Error>("a zip archive cannot hold the name '{0}'", StringRef(name).take_front(100));
    auto fragment = [](StringRef bytes) {
      return zip_buffer_fragment_t{const_cast<uint8_t *>(bytes.bytes_begin()), bytes.size()};
    };
    zip_buffer_fragment_t pieces[] = {fragment(head), fragment(tail)};
    zip_source_t *source = zip_source_buffer_fragment(archive.get(), pieces, 2, 0);
    zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(source);
      fail<Error>("cannot add '{0}' to the archive: {1}", name, zip_strerror(archive.get()));
    }
    constexpr uint16_t newYear1980 = 1 << 5 | 1;
    zip_file_set_dostime(archive.get(), index, 0, newYear1980, 0);
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0)
    fail<FileError>("cannot write the archive: {0}", zip_strerror(archive.get()));
  std::ignore = archive.release();
}

void writeZip(StringRef path, function_ref<std::vector<ZipMember>()> gather) {
  writeFile(path, [&](llvm::raw_pwrite_stream &file) {
    // libzip writes in small pieces.
    file.SetBufferSize(256 << 10);
    // A pipe cannot seek, so its archive is put together in memory.
    std::optional<llvm::buffer_ostream> buffer;
    writeMembers(isSpecialFile(path) ? buffer.emplace(file) : file, gather());
  });
}

} // namespace glassine
