#include "ort/Types.h"

#include "compile/InputChecks.h"

OrtTensorTypeAndShapeInfo::OrtTensorTypeAndShapeInfo(glassine::DType dtype,
                                                     llvm::ArrayRef<int64_t> shape)
    : type(glassine::ort::codeOf(dtype)), dims(shape), names(shape.size()) {}

namespace glassine::ort {

DType dtypeOfCode(ONNXTensorElementDataType code) {
  std::optional<DType> dtype = dtypeFromOnnx(code);
  if (!dtype || isList(*dtype))
    throw Failure(ORT_NOT_IMPLEMENTED, format("Glassine has no element type {0}", int(code)));
  // ONNX Runtime packs these, and Glassine gives each a byte.
  if (bitWidth(*dtype) < 8)
    throw Failure(
        ORT_NOT_IMPLEMENTED,
        format("Glassine takes and gives no {0} tensors through this API", nameOf(*dtype)));
  return *dtype;
}

OrtTypeInfo listTypeInfo(DType kind, OrtTypeInfo item, DType key) {
  OrtHeldType held{std::make_shared<const OrtTypeInfo>(std::move(item)), codeOf(key)};
  if (kind == DType::Map)
    return {OrtMapTypeInfo{held}};
  return kind == DType::Sequence ? OrtTypeInfo{OrtSequenceTypeInfo{held}}
                                 : OrtTypeInfo{OrtOptionalTypeInfo{held}};
}

static OrtTypeInfo typeInfoOf(TypePath path, const std::vector<DeclaredDim> *shape) {
  DType kind = path.consume_front();
  if (isList(kind)) {
    DType key = kind == DType::Map ? path.consume_front() : DType::I64;
    return listTypeInfo(kind, typeInfoOf(path, shape), key);
  }
  OrtTensorTypeAndShapeInfo tensor(kind, {});
  tensor.hasRank = shape != nullptr;
  for (const DeclaredDim &dim : shape ? ArrayRef(*shape) : ArrayRef<DeclaredDim>()) {
    tensor.dims.push_back(dim.value.value_or(-1));
    tensor.names.push_back(dim.value ? "" : dim.name);
  }
  return {tensor};
}

OrtTypeInfo typeInfoOf(const Declaration &port) {
  if (!port.dtype)
    return {};
  if (isList(*port.dtype))
    return typeInfoOf(typePathOf(port), port.heldShape.empty() ? nullptr : &port.heldShape);
  return typeInfoOf(*port.dtype, port.shape ? &*port.shape : nullptr);
}

static void serveShapes(OrtApi &api) {
  using Info = OrtTensorTypeAndShapeInfo;
  serveLifetime(api.CreateTensorTypeAndShapeInfo, api.ReleaseTensorTypeAndShapeInfo);
  serve(api.SetTensorElementType,
        [](Info &info, ONNXTensorElementDataType type) { info.type = type; });
  serve(api.SetDimensions, [](Info &info, const int64_t *dims, size_t rank) {
    info.dims = Extents(arrayOf(dims, rank));
    info.names.resize(rank);
  });
  serve(api.SetSymbolicDimensions, [](Info &info, const char **names, size_t count) {
    info.dims.resize(std::max(count, info.dims.size()), -1);
    info.names.assign(info.dims.size(), "");
    for (auto [name, given] : llvm::zip(info.names, arrayOf(names, count)))
      name = StringRef(given);
  });
  serve(api.GetTensorElementType,
        [](const Info &info, ONNXTensorElementDataType &out) { out = info.type; });
  serve(api.GetDimensionsCount, [](const Info &info, size_t &out) { out = info.dims.size(); });
  serve(api.GetDimensions, [](const Info &info, int64_t *dims, size_t count) {
    for (auto [out, dim] : llvm::zip(arrayOf(dims, count), info.dims))
      out = dim;
  });
  serve(api.GetSymbolicDimensions, [](const Info &info, const char **names, size_t count) {
    for (auto [out, name] : llvm::zip(arrayOf(names, count), info.names))
      out = name.c_str();
  });
  serve(api.GetTensorShapeElementCount, [](const Info &info, size_t &out) {
    bool isOpen = llvm::any_of(info.dims, [](int64_t dim) { return dim < 0; });
    out = isOpen ? -1 : elementCount(info.dims);
  });
  api.TensorTypeAndShape_HasShape = [](const Info *info) noexcept { return info && info->hasRank; };
}

/// The cast gives null for a type of another kind.
template <typename Part>
static void serveCast(OrtStatus *(*&slot)(const OrtTypeInfo *, const Part **) noexcept) {
  serve(slot, [](const OrtTypeInfo &type, const Part *&out) { out = std::get_if<Part>(&type.of); });
}

template <typename List>
static void serveItemType(OrtStatus *(*&slot)(const List *, OrtTypeInfo **) noexcept) {
  serve(slot, [](const List &list, OrtTypeInfo *&out) { out = new OrtTypeInfo(*list.item); });
}

void serveTypes(OrtApi &api) {
  serveShapes(api);
  serveRelease(api.ReleaseTypeInfo);
  serve(api.GetOnnxTypeFromTypeInfo, [](const OrtTypeInfo &type, ONNXType &out) {
    constexpr ONNXType alternatives[] = {ONNX_TYPE_UNKNOWN, ONNX_TYPE_TENSOR, ONNX_TYPE_SEQUENCE,
                                         ONNX_TYPE_MAP, ONNX_TYPE_OPTIONAL};
    out = alternatives[type.of.index()];
  });
  serveCast(api.CastTypeInfoToTensorInfo);
  serveCast(api.CastTypeInfoToSequenceTypeInfo);
  serveCast(api.CastTypeInfoToMapTypeInfo);
  serveCast(api.CastTypeInfoToOptionalTypeInfo);
  serveItemType(api.GetSequenceElementType);
  serveItemType(api.GetMapValueType);
  serveItemType(api.GetOptionalContainedTypeInfo);
  serve(api.GetMapKeyType,
        [](const OrtMapTypeInfo &map, ONNXTensorElementDataType &out) { out = map.key; });
  serveRelease(api.ReleaseSequenceTypeInfo);
  serveRelease(api.ReleaseMapTypeInfo);
}

} // namespace glassine::ort
