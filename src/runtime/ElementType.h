#pragma once

#include "glassine/glassine.h"

namespace glassine::runtime {

struct ElementType {
  int32_t code;
  int64_t bytes;
  /// NumPy's name for the type.
  const char *name;
};

inline constexpr ElementType elementTypes[] = {{GLASSINE_FLOAT32, 4, "float32"},
                                               {GLASSINE_UINT8, 1, "uint8"},
                                               {GLASSINE_INT8, 1, "int8"},
                                               {GLASSINE_UINT16, 2, "uint16"},
                                               {GLASSINE_INT16, 2, "int16"},
                                               {GLASSINE_INT32, 4, "int32"},
                                               {GLASSINE_INT64, 8, "int64"},
                                               {GLASSINE_BOOL, 1, "bool"},
                                               {GLASSINE_FLOAT16, 2, "float16"},
                                               {GLASSINE_FLOAT64, 8, "float64"},
                                               {GLASSINE_UINT32, 4, "uint32"},
                                               {GLASSINE_UINT64, 8, "uint64"},
                                               {GLASSINE_BFLOAT16, 2, "bfloat16"},
                                               {GLASSINE_FLOAT8_E4M3FN, 1, "float8_e4m3fn"},
                                               {GLASSINE_FLOAT8_E4M3FNUZ, 1, "float8_e4m3fnuz"},
                                               {GLASSINE_FLOAT8_E5M2, 1, "float8_e5m2"},
                                               {GLASSINE_FLOAT8_E5M2FNUZ, 1, "float8_e5m2fnuz"},
                                               {GLASSINE_FLOAT8_E8M0, 1, "float8_e8m0fnu"},
                                               {GLASSINE_FLOAT6_E2M3, 1, "float6_e2m3fn"},
                                               {GLASSINE_FLOAT6_E3M2, 1, "float6_e3m2fn"},
                                               {GLASSINE_FLOAT4_E2M1, 1, "float4_e2m1fn"},
                                               {GLASSINE_UINT4, 1, "uint4"},
                                               {GLASSINE_INT4, 1, "int4"},
                                               {GLASSINE_UINT2, 1, "uint2"},
                                               {GLASSINE_INT2, 1, "int2"},
                                               {GLASSINE_STRING, 8, "string"},
                                               {GLASSINE_SEQUENCE, 8, "sequence"},
                                               {GLASSINE_OPTIONAL, 8, "optional"},
                                               {GLASSINE_MAP, 8, "map"}};

/// The type with a code in the C header.
constexpr ElementType elementType(int32_t code) {
  for (const ElementType &type : elementTypes)
    if (type.code == code)
      return type;
  return {code, 1, "unknown"};
}

constexpr bool isList(int32_t code) { return code >= GLASSINE_SEQUENCE && code <= GLASSINE_MAP; }

/// Whether the elements are pointers.
constexpr bool isReference(int32_t code) { return code == GLASSINE_STRING || isList(code); }

} // namespace glassine::runtime
