#include "runtime/memory/Weights.h"

#include "runtime/Failure.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace glassine::runtime {
namespace {

constexpr std::string_view magic = "GLASSINE";
constexpr uint32_t formatVersion = 1;

struct Header {
  char magic[8];
  uint32_t version;
  uint32_t identityBytes;
  uint64_t payloadBytes;
  char identity[weightsHeaderBytes - 24];
};
static_assert(sizeof(Header) == weightsHeaderBytes);

template <typename... Parts>
[[noreturn]] void refuse(const std::string &path, const Parts &...cause) {
  fail(GLASSINE_BAD_WEIGHTS, "cannot load the weights '", path, "': ", cause...);
}

Mapping mapFile(const std::string &path) {
  struct File {
    int descriptor;
    ~File() { close(descriptor); }
  };
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    refuse(path, std::strerror(errno));
  File file{descriptor};
  struct stat status = {};
  if (fstat(file.descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    refuse(path, "it is not a regular file");
  size_t bytes = status.st_size;
  if (bytes == 0)
    refuse(path, "the file is empty");
  void *start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
  if (start == MAP_FAILED)
    refuse(path, std::strerror(errno));
  madvise(start, bytes, MADV_HUGEPAGE); // Only a hint, so a refusal does not matter.
  return {static_cast<std::byte *>(start), {bytes}};
}

} // namespace

std::string weightsHeader(std::string_view identity, uint64_t payloadBytes) {
  Header header = {{}, formatVersion, static_cast<uint32_t>(identity.size()), payloadBytes};
  magic.copy(header.magic, sizeof header.magic);
  if (identity.copy(header.identity, sizeof header.identity) != identity.size())
    fail(GLASSINE_INTERNAL_ERROR, "the weights' identity does not fit their header");
  return {reinterpret_cast<const char *>(&header), sizeof header};
}

bool isWeightsFile(std::string_view bytes) { return bytes.starts_with(magic); }

std::string weightsPathFor(std::string_view libraryPath) {
  std::string_view unversioned =
      libraryPath.substr(0, libraryPath.find_last_not_of(".0123456789") + 1);
  if (unversioned.ends_with(".so"))
    libraryPath = unversioned.substr(0, unversioned.size() - 3);
  return concat(libraryPath, ".weights");
}

Mapping mapWeights(const std::string &path, std::string_view identity) {
  Mapping mapping = mapFile(path);
  size_t bytes = mapping.get_deleter().bytes;
  // Even in a shorter file the whole first page can be read, as zeros.
  const auto &header = *reinterpret_cast<const Header *>(mapping.get());
  if (std::string_view(header.magic, sizeof header.magic) != magic)
    refuse(path, "it is not a Glassine weights file");
  if (bytes < sizeof header)
    refuse(path, "the file is cut short, within its header");
  if (header.version != formatVersion)
    refuse(path, "it has format version ", header.version, ", but this library reads version ",
           formatVersion);
  if (std::string_view(header.identity, sizeof header.identity).substr(0, header.identityBytes) !=
      identity)
    refuse(path, "they are from another compilation than this library\n"
                 "  hint: keep together the library and weights that one command wrote");
  if (bytes - sizeof header < header.payloadBytes)
    refuse(path, "the file is cut short, with ", bytes - sizeof header, " of ", header.payloadBytes,
           " bytes of weights");
  return mapping;
}

} // namespace glassine::runtime
