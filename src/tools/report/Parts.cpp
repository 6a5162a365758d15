#include "tools/report/Parts.h"

#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Compression.h"

namespace glassine {

/// page/index.html with its style and scripts inlined, which cmake/InlinePage.cmake defines.
extern const char *const reportPage;

size_t Parts::add(const llvm::json::Value &document) {
  llvm::SmallVector<uint8_t, 0> packed;
  llvm::compression::zlib::compress(llvm::arrayRefFromStringRef(format("{0}", document)), packed);
  auto [entry, isNew] = numbers.try_emplace(llvm::encodeBase64(packed), encoded.size());
  if (isNew)
    encoded.push_back(entry->getKey());
  return entry->second;
}

std::string Parts::page() const {
  auto [before, after] = llvm::StringRef(reportPage).split("<!-- parts -->");
  return format("{0}{1}{2}", before, llvm::join(encoded, "\n"), after);
}

} // namespace glassine
