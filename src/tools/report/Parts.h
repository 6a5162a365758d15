#pragma once

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/JSON.h"

namespace glassine {

/// A page's data, as JSON documents that its script unpacks when it first needs each. They are
/// compressed and in base64, so nothing that a user wrote ever reaches the HTML parser.
class Parts {
public:
  /// Returns the part's number. Equal documents are one part.
  size_t add(const llvm::json::Value &document);

  /// The whole page. Its script starts from the part that was added last.
  std::string page() const;

private:
  llvm::StringMap<size_t> numbers;
  /// The keys of `numbers`, in order.
  std::vector<llvm::StringRef> encoded;
};

} // namespace glassine
