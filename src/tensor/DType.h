#pragma once

#include "support/LLVM.h"
#include "tensor/Minifloat.h"
#include "tensor/Miniint.h"

#include "llvm/Support/ErrorHandling.h"

#include <cstdint>
#include <optional>
#include <type_traits>

namespace glassine {

/// Every type of number: enumerator, code in ONNX's TensorProto.DataType, host type, NumPy's name.
#define GLASSINE_NUMBER_DTYPES(X)                                                                  \
  X(F32, 1, float, "float32")                                                                      \
  X(U8, 2, uint8_t, "uint8")                                                                       \
  X(I8, 3, int8_t, "int8")                                                                         \
  X(U16, 4, uint16_t, "uint16")                                                                    \
  X(I16, 5, int16_t, "int16")                                                                      \
  X(I32, 6, int32_t, "int32")                                                                      \
  X(I64, 7, int64_t, "int64")                                                                      \
  X(Bool, 9, bool, "bool")                                                                         \
  X(F16, 10, Float16, "float16")                                                                   \
  X(F64, 11, double, "float64")                                                                    \
  X(U32, 12, uint32_t, "uint32")                                                                   \
  X(U64, 13, uint64_t, "uint64")                                                                   \
  X(BF16, 16, BFloat16, "bfloat16")                                                                \
  X(F8E4M3FN, 17, Float8E4M3FN, "float8_e4m3fn")                                                   \
  X(F8E4M3FNUZ, 18, Float8E4M3FNUZ, "float8_e4m3fnuz")                                             \
  X(F8E5M2, 19, Float8E5M2, "float8_e5m2")                                                         \
  X(F8E5M2FNUZ, 20, Float8E5M2FNUZ, "float8_e5m2fnuz")                                             \
  X(U4, 21, UInt4, "uint4")                                                                        \
  X(I4, 22, Int4, "int4")                                                                          \
  X(F4E2M1, 23, Float4E2M1, "float4_e2m1fn")                                                       \
  X(F8E8M0, 24, Float8E8M0, "float8_e8m0fnu")                                                      \
  X(U2, 25, UInt2, "uint2")                                                                        \
  X(I2, 26, Int2, "int2")                                                                          \
  X(F6E2M3, 27, Float6E2M3, "float6_e2m3fn")                                                       \
  X(F6E3M2, 28, Float6E3M2, "float6_e3m2fn")

/// The types whose elements are pointers, as the C header describes them. Whatever only moves
/// elements sees them as integers.
#define GLASSINE_REFERENCE_DTYPES(X)                                                               \
  X(String, 8, uint64_t, "string")                                                                 \
  X(Sequence, 128, uint64_t, "sequence")                                                           \
  X(Optional, 129, uint64_t, "optional")                                                           \
  X(Map, 130, uint64_t, "map")

#define GLASSINE_DTYPES(X) GLASSINE_NUMBER_DTYPES(X) GLASSINE_REFERENCE_DTYPES(X)

/// An element type. The values are ONNX's, and so are the C API's.
enum class DType : uint8_t {
#define GLASSINE_ENUMERATOR(name, code, type, numpy) name = (code),
  GLASSINE_DTYPES(GLASSINE_ENUMERATOR)
#undef GLASSINE_ENUMERATOR
};

/// Calls `fn.operator()<T>()` with the host type of `dtype`.
template <typename Fn>
decltype(auto) visitDType(DType dtype, Fn &&fn) {
  switch (dtype) {
#define GLASSINE_CASE(name, code, type, numpy)                                                     \
  case DType::name:                                                                                \
    return fn.template operator()<type>();
    GLASSINE_DTYPES(GLASSINE_CASE)
#undef GLASSINE_CASE
  }
  llvm_unreachable("unknown element type");
}

/// The element type whose host type is `T`.
template <typename T>
constexpr DType dtypeOf() {
#define GLASSINE_MATCH(name, code, type, numpy)                                                    \
  if constexpr (std::is_same_v<T, type>)                                                           \
    return DType::name;
  GLASSINE_NUMBER_DTYPES(GLASSINE_MATCH)
#undef GLASSINE_MATCH
}

/// Whether the type only converts, and leaves arithmetic to a wider one.
template <typename T>
constexpr bool isNarrow = std::is_class_v<T>;

template <typename T>
constexpr bool isMinifloat = requires { T::format; };

template <typename T>
struct WideType : std::type_identity<T> {};
template <typename T>
  requires isNarrow<T>
struct WideType<T> : std::type_identity<typename T::Wide> {};

/// The host type in which arithmetic on `T` is done.
template <typename T>
using Widened = typename WideType<T>::type;

/// NumPy's name for the type.
StringRef nameOf(DType dtype);
std::optional<DType> dtypeFromName(StringRef numpyName);
std::optional<DType> dtypeFromOnnx(int64_t code);

/// The size of an element in memory, where even the narrowest types have a byte each.
int64_t byteWidth(DType dtype);
/// The size of an element in ONNX's files, which pack the narrowest types.
int64_t bitWidth(DType dtype);
bool isFloat(DType dtype);
/// A sequence, an optional or a map.
inline bool isList(DType dtype) { return dtype >= DType::Sequence; }
inline bool isReference(DType dtype) { return dtype == DType::String || isList(dtype); }
/// Absent unless it is a float of fewer than 32 bits.
std::optional<FloatFormat> formatOf(DType dtype);
/// False for bool.
bool isInteger(DType dtype);
/// True for signed integers only.
bool isSigned(DType dtype);
/// The type in which arithmetic on `dtype` is done: float32 for narrower floats, 8 bits for
/// narrower integers, and else itself.
DType widened(DType dtype);

} // namespace glassine
