#pragma once

#include "import/model/Model.h"
#include "ort/Serve.h"
#include "tensor/Tensor.h"

#include <variant>

struct OrtTensorTypeAndShapeInfo {
  OrtTensorTypeAndShapeInfo() = default;
  OrtTensorTypeAndShapeInfo(glassine::DType dtype, llvm::ArrayRef<int64_t> shape);

  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  /// A dim that is open is -1, and may have a name.
  glassine::Extents dims;
  std::vector<std::string> names;
  bool hasRank = true;
};

/// What a sequence, an optional or a map holds.
struct OrtHeldType {
  std::shared_ptr<const OrtTypeInfo> item;
  ONNXTensorElementDataType key = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
};
struct OrtSequenceTypeInfo : OrtHeldType {};
struct OrtOptionalTypeInfo : OrtHeldType {};
struct OrtMapTypeInfo : OrtHeldType {};

struct OrtTypeInfo {
  std::variant<std::monostate, OrtTensorTypeAndShapeInfo, OrtSequenceTypeInfo, OrtMapTypeInfo,
               OrtOptionalTypeInfo>
      of;
};

namespace glassine::ort {

/// Both number the types as ONNX does.
inline ONNXTensorElementDataType codeOf(DType dtype) {
  return static_cast<ONNXTensorElementDataType>(dtype);
}

/// Throws for a type that values of the C API cannot have here.
DType dtypeOfCode(ONNXTensorElementDataType code);

OrtTypeInfo typeInfoOf(const Declaration &port);

/// The type of a list of that kind. Only a map has a `key`.
OrtTypeInfo listTypeInfo(DType kind, OrtTypeInfo item, DType key = DType::I64);

} // namespace glassine::ort
