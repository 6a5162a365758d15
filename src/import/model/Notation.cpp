#include "import/model/Notation.h"

#include "import/model/Protos.h"

namespace glassine {

std::optional<DType> dtypeOfNotation(StringRef notation) {
  auto [kind, rest] = notation.split('(');
  if (kind == "seq" || kind == "optional" || kind == "map")
    return kind == "seq" ? DType::Sequence : kind == "map" ? DType::Map : DType::Optional;
  onnx::TensorProto::DataType code{};
  // A map's keys are written without "tensor".
  if (!onnx::TensorProto::DataType_Parse((kind == "tensor" ? rest.drop_back() : notation).upper(),
                                         &code))
    return std::nullopt;
  return dtypeFromOnnx(code);
}

std::string tensorNotation(DType dtype) {
  return "tensor(" + onnxNameOf(static_cast<int64_t>(dtype)) + ")";
}

} // namespace glassine
