#include "formats/JsonOutput.h"

#include "support/Error.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

namespace glassine {

namespace json = llvm::json;

json::Value jsonText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

json::Value textOrNull(StringRef text) { return text.empty() ? nullptr : jsonText(text); }

json::Object jsonCounts(const std::map<std::string, int64_t> &counts) {
  json::Object object;
  for (const auto &[name, count] : counts)
    object[jsonText(name).getAsString()->str()] = count;
  return object;
}

json::Value jsonNumber(double number) {
  if (std::isfinite(number))
    return number;
  return std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf";
}

json::Value jsonElement(const Tensor &tensor, int64_t index) {
  if (tensor.dtype() == DType::String)
    return jsonText(tensor.stringAt(index));
  if (isList(tensor.dtype()))
    return jsonArray(tensor.items(), [](const Tensor &item) {
      return jsonArray(llvm::seq(item.size()), [&](int64_t at) { return jsonElement(item, at); });
    });
  if (tensor.dtype() == DType::Bool)
    return tensor.integerAt(index) != 0;
  if (tensor.dtype() == DType::U64)
    return tensor.values<uint64_t>()[index];
  return isFloat(tensor.dtype()) ? jsonNumber(tensor.floatAt(index)) : tensor.integerAt(index);
}

std::string abbreviated(ArrayRef<std::string> names) {
  constexpr size_t maxShown = 3;
  if (names.size() <= maxShown)
    return llvm::join(names, ", ");
  return format("{0}, {1} more, {2}", names.front(), names.size() - 2, names.back());
}

} // namespace glassine
