#pragma once

#include "tensor/Tensor.h"

#include "llvm/Support/JSON.h"

#include <map>

/// What the text and JSON forms of all results share.
namespace glassine {

/// A user's name or path as a JSON string, which must be UTF-8.
llvm::json::Value jsonText(StringRef text);
llvm::json::Value textOrNull(StringRef text);

template <typename Range, typename Convert>
llvm::json::Array jsonArray(const Range &items, Convert convert) {
  llvm::json::Array array;
  for (const auto &item : items)
    array.push_back(convert(item));
  return array;
}

llvm::json::Object jsonCounts(const std::map<std::string, int64_t> &counts);

/// A number that is not finite is the string "nan", "inf" or "-inf".
llvm::json::Value jsonNumber(double number);
/// An element of any type.
llvm::json::Value jsonElement(const Tensor &tensor, int64_t index);

/// A list of names short enough for a table's cell.
std::string abbreviated(ArrayRef<std::string> names);

} // namespace glassine
