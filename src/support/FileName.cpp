#include "support/FileName.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

std::string fileStemFor(StringRef name, StringRef ifEmpty) {
  constexpr size_t maxLength = 200;
  std::string stem;
  for (char c : name.ltrim("/.-").take_front(maxLength))
    stem += llvm::isAlnum(c) || StringRef("._-").contains(c) ? c : '_';
  return stem.empty() ? ifEmpty.str() : stem;
}

} // namespace glassine
