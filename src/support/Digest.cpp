#include "support/Digest.h"

#include "support/Progress.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

namespace glassine {

namespace fs = llvm::sys::fs;

static std::string finish(llvm::BLAKE3 &hash) {
  return llvm::toHex(hash.final<16>(), /*LowerCase=*/true);
}

Digest &Digest::operator<<(int64_t number) {
  hash.update(StringRef(reinterpret_cast<const char *>(&number), sizeof number));
  return *this;
}

Digest &Digest::operator<<(StringRef bytes) {
  *this << std::ssize(bytes);
  hash.update(bytes);
  return *this;
}

Digest &Digest::operator<<(ArrayRef<int64_t> numbers) {
  *this << std::ssize(numbers);
  for (int64_t number : numbers)
    *this << number;
  return *this;
}

std::string Digest::str() { return finish(hash); }

std::string digestOf(StringRef bytes) {
  llvm::BLAKE3 hash;
  hash.update(bytes);
  return finish(hash);
}

std::optional<std::string> digestOfFile(StringRef path) {
  fs::file_t file = fs::kInvalidFile;
  if (!fs::is_regular_file(path) || fs::openFileForRead(path, file))
    return std::nullopt;
  auto close = llvm::make_scope_exit([&] { std::ignore = fs::closeFile(file); });
  llvm::BLAKE3 hash;
  std::vector<char> chunk(256 << 10);
  while (std::optional<size_t> size = llvm::expectedToOptional(fs::readNativeFile(file, chunk))) {
    tick();
    if (*size == 0)
      return finish(hash);
    hash.update(StringRef(chunk.data(), *size));
  }
  return std::nullopt;
}

} // namespace glassine
