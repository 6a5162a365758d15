#pragma once

#include "support/LLVM.h"

#include "llvm/Support/BLAKE3.h"

#include <optional>
#include <string>

namespace glassine {

/// A hash of a sequence of values. Each is delimited, so two sequences never run together.
class Digest {
public:
  Digest &operator<<(StringRef bytes);
  Digest &operator<<(int64_t number);
  Digest &operator<<(ArrayRef<int64_t> numbers);

  /// In hexadecimal.
  std::string str();

private:
  llvm::BLAKE3 hash;
};

std::string digestOf(StringRef bytes);

/// The same as `digestOf` the file's contents, without keeping them in memory. Absent unless it is
/// a readable regular file.
std::optional<std::string> digestOfFile(StringRef path);

} // namespace glassine
