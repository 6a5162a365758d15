#include "tensor/DType.h"

namespace glassine {

namespace {
struct Entry {
  DType dtype;
  StringRef name;
};

constexpr Entry entries[] = {
#define GLASSINE_ENTRY(name, code, type, numpy) {DType::name, numpy},
    GLASSINE_DTYPES(GLASSINE_ENTRY)
#undef GLASSINE_ENTRY
};
} // namespace

StringRef nameOf(DType dtype) {
  return llvm::find_if(entries, [&](const Entry &entry) { return entry.dtype == dtype; })->name;
}

std::optional<DType> dtypeFromName(StringRef numpyName) {
  for (const Entry &entry : entries)
    if (entry.name == numpyName)
      return entry.dtype;
  return std::nullopt;
}

std::optional<DType> dtypeFromOnnx(int64_t code) {
  for (const Entry &entry : entries)
    if (static_cast<int64_t>(entry.dtype) == code)
      return entry.dtype;
  return std::nullopt;
}

int64_t byteWidth(DType dtype) {
  return visitDType(dtype, []<typename T>() { return static_cast<int64_t>(sizeof(T)); });
}

bool isFloat(DType dtype) {
  return visitDType(dtype, []<typename T>() { return std::is_floating_point_v<Widened<T>>; });
}

int64_t bitWidth(DType dtype) {
  return visitDType(dtype, []<typename T>() -> int64_t {
    if constexpr (isNarrow<T>)
      return T::bitCount;
    else
      return 8 * sizeof(T);
  });
}

std::optional<FloatFormat> formatOf(DType dtype) {
  return visitDType(dtype, []<typename T>() -> std::optional<FloatFormat> {
    if constexpr (isMinifloat<T>)
      return T::format;
    else
      return std::nullopt;
  });
}

bool isInteger(DType dtype) {
  return dtype != DType::Bool && !isFloat(dtype) && !isReference(dtype);
}

bool isSigned(DType dtype) {
  return isInteger(dtype) &&
         visitDType(dtype, []<typename T>() { return std::is_signed_v<Widened<T>>; });
}

DType widened(DType dtype) {
  return visitDType(dtype,
                    [&]<typename T>() { return isNarrow<T> ? dtypeOf<Widened<T>>() : dtype; });
}

} // namespace glassine
