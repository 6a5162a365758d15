#include "ort/Values.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace glassine;
using namespace glassine::ort;

static OrtValue valueOfNumbers(Tensor tensor, const OrtMemoryInfo &memory = {}) {
  return {tensor.dtype(), Extents(tensor.shape()), memory, std::move(tensor)};
}

static OrtValue valueOfStrings(ArrayRef<int64_t> shape) {
  return {.dtype = DType::String,
          .shape = Extents(shape),
          .texts = std::make_shared<std::vector<std::string>>(elementCount(shape))};
}

OrtValue OrtValue::of(const Tensor &tensor, TypePath declared) {
  if (tensor.dtype() == DType::String) {
    OrtValue value = valueOfStrings(tensor.shape());
    for (auto [index, text] : llvm::enumerate(*value.texts))
      text = tensor.stringAt(static_cast<int64_t>(index));
    return value;
  }
  if (!isList(tensor.dtype())) {
    dtypeOfCode(codeOf(tensor.dtype()));
    return valueOfNumbers(tensor);
  }
  OrtValue list{.dtype = tensor.dtype(), .itemType = declared.back()};
  // Items may share their memory, and a client may write to one.
  for (const Tensor &item : tensor.items())
    list.items.push_back(of(isReference(item.dtype()) ? item : item.copy(), declared));
  return list.dtype == DType::Optional && !list.items.empty() ? list.items.front() : list;
}

Tensor OrtValue::toTensor() const {
  if (texts)
    return Tensor::ofStrings(shape, SmallVector<StringRef>(texts->begin(), texts->end()));
  if (isList(dtype))
    return Tensor::ofItems(dtype, llvm::map_to_vector(items, std::mem_fn(&OrtValue::toTensor)));
  bool isAligned = reinterpret_cast<uintptr_t>(elements.data()) % byteWidth(dtype) == 0;
  return isAligned ? elements : elements.copy();
}

const Tensor &OrtValue::numbers() const {
  if (!elements)
    fail<InputError>("the value is not a tensor of numbers: its type is {0}", nameOf(dtype));
  return elements;
}

std::vector<std::string> &OrtValue::strings() const {
  if (!texts)
    fail<InputError>("the value is not a tensor of strings: its type is {0}", nameOf(dtype));
  return *texts;
}

namespace glassine::ort {

static size_t bytesFor(DType dtype, ArrayRef<int64_t> shape) try {
  if (std::optional<int64_t> bytes = llvm::checkedMul(elementCount(shape), byteWidth(dtype)))
    return *bytes;
  fail<Error>("{0} is too large", describeType(dtype, shape));
} catch (const Error &error) {
  throw InputError(error.what());
}

static std::shared_ptr<void> freedBy(OrtAllocator &allocator, void *data) {
  return {data, [&allocator](void *memory) { allocator.Free(&allocator, memory); }};
}

static OrtValue allocateTensor(OrtAllocator &allocator, DType dtype, ArrayRef<int64_t> shape) {
  size_t bytes = bytesFor(dtype, shape);
  if (dtype == DType::String)
    return valueOfStrings(shape);
  void *data = allocateBytes(allocator, bytes);
  return valueOfNumbers({dtype, shape, data, freedBy(allocator, data)},
                        required(allocator.Info(&allocator)));
}

/// With a `deleter`, the tensor owns the data, unless it throws.
static OrtValue viewTensor(const OrtMemoryInfo &memory, OrtAllocator *deleter, void *data,
                           size_t bytes, DType dtype, ArrayRef<int64_t> shape) {
  if (dtype == DType::String)
    throw InputError("a tensor of strings cannot be made over the caller's memory");
  size_t needed = bytesFor(dtype, shape);
  if (bytes < needed || (needed > 0 && !data))
    fail<InputError>("{0} needs {1} bytes, but is given {2}", describeType(dtype, shape), needed,
                     data ? bytes : 0);
  return valueOfNumbers(
      data ? Tensor(dtype, shape, data, deleter ? freedBy(*deleter, data) : nullptr)
           : Tensor(dtype, shape),
      memory);
}

static const OrtValue &requireTensor(const OrtValue &value) {
  if (isList(value.dtype))
    fail<InputError>("the value is not a tensor: its type is {0}", nameOf(value.dtype));
  return value;
}

static OrtTypeInfo typeInfoOf(const OrtValue &value, bool withShape = true) {
  if (value.dtype == DType::Optional)
    return {};
  if (value.dtype == DType::Map)
    return listTypeInfo(DType::Map, typeInfoOf(value.items[1], false), value.items[0].dtype);
  if (value.dtype == DType::Sequence)
    return listTypeInfo(
        DType::Sequence,
        typeInfoOf(value.items.empty() ? OrtValue{value.itemType} : value.items[0], false));
  OrtTensorTypeAndShapeInfo tensor(value.dtype, withShape ? value.shape : Extents());
  tensor.hasRank = withShape;
  return {tensor};
}

static void serveTensors(OrtApi &api) {
  using Code = ONNXTensorElementDataType;
  serve(api.CreateTensorAsOrtValue,
        [](OrtAllocator &allocator, const int64_t *shape, size_t rank, Code code, OrtValue *&out) {
          out = new OrtValue(allocateTensor(allocator, dtypeOfCode(code), arrayOf(shape, rank)));
        });
  serve(api.CreateTensorWithDataAsOrtValue,
        [](const OrtMemoryInfo &memory, void *data, size_t bytes, const int64_t *shape, size_t rank,
           Code code, OrtValue *&out) {
          out = new OrtValue(
              viewTensor(memory, nullptr, data, bytes, dtypeOfCode(code), arrayOf(shape, rank)));
        });
  serve(api.CreateTensorWithDataAndDeleterAsOrtValue,
        [](OrtAllocator &deleter, void *data, size_t bytes, const int64_t *shape, size_t rank,
           Code code, OrtValue *&out) {
          out = new OrtValue(viewTensor(required(deleter.Info(&deleter)), &deleter, data, bytes,
                                        dtypeOfCode(code), arrayOf(shape, rank)));
        });
  serve(api.GetTensorMutableData,
        [](OrtValue &value, void *&out) { out = value.numbers().data(); });
  serve(api.GetTensorData,
        [](const OrtValue &value, const void *&out) { out = value.numbers().data(); });
  serve(api.GetTensorSizeInBytes,
        [](const OrtValue &value, size_t &out) { out = value.numbers().byteSize(); });
  serve(api.TensorAt, [](OrtValue &value, const int64_t *indices, size_t rank, void *&out) {
    const Tensor &tensor = value.numbers();
    ArrayRef<int64_t> at = arrayOf(indices, rank);
    if (!llvm::equal(at, value.shape, [](int64_t i, int64_t size) { return 0 <= i && i < size; }))
      fail<InputError>("{0} has no element [{1}]", tensor.describeType(), llvm::iterator_range(at));
    int64_t offset = 0;
    for (auto [index, size] : llvm::zip(at, value.shape))
      offset = offset * size + index;
    out = tensor.data() + offset * byteWidth(value.dtype);
  });
  serve(api.GetTensorMemoryInfo, [](const OrtValue &value, const OrtMemoryInfo *&out) {
    out = &requireTensor(value).memory;
  });
  serve(api.GetTensorTypeAndShape, [](const OrtValue &value, OrtTensorTypeAndShapeInfo *&out) {
    out = new OrtTensorTypeAndShapeInfo(requireTensor(value).dtype, value.shape);
  });
  serve(api.GetTensorElementTypeAndShapeDataReference,
        [](const OrtValue &value, Code &code, const int64_t *&shape, size_t &rank) {
          code = codeOf(requireTensor(value).dtype);
          rank = value.shape.size();
          shape = rank == 0 ? nullptr : value.shape.data();
        });
}

/// A list has its own copies of its items, so that the client may free or change theirs.
static OrtValue copyOf(const OrtValue &value) {
  return OrtValue::of(value.toTensor().copy(), value.itemType);
}

static OrtValue makeList(ArrayRef<const OrtValue *> items, ONNXType kind) {
  OrtValue list{kind == ONNX_TYPE_MAP ? DType::Map : DType::Sequence};
  for (const OrtValue *item : items)
    list.items.push_back(copyOf(required(item)));
  if (kind == ONNX_TYPE_MAP) {
    if (items.size() != 2 || requireTensor(*items[0]).shape.size() != 1 ||
        requireTensor(*items[1]).shape != items[0]->shape)
      throw InputError(
          "a map is made of a tensor of keys and one of as many values, both of rank 1");
  } else if (kind != ONNX_TYPE_SEQUENCE) {
    throw InputError("only a sequence or a map can be made of other values");
  } else if (items.empty() ||
             !llvm::all_equal(llvm::map_range(list.items, std::mem_fn(&OrtValue::dtype)))) {
    throw InputError("a sequence is made of one or more values of the same type");
  }
  return list;
}

static ArrayRef<OrtValue> itemsOf(const OrtValue &value) {
  if (value.dtype != DType::Sequence && value.dtype != DType::Map)
    fail<InputError>("the value is not a sequence or a map: its type is {0}", nameOf(value.dtype));
  return value.items;
}

void serveValues(OrtApi &api) {
  serveTensors(api);
  serveRelease(api.ReleaseValue);
  serve(api.IsTensor, [](const OrtValue &value, int &out) { out = !isList(value.dtype); });
  serve(api.IsSparseTensor, [](const OrtValue &, int &out) { out = false; });
  serve(api.HasValue,
        [](const OrtValue &value, int &out) { out = value.dtype != DType::Optional; });
  serve(api.GetValueType, [](const OrtValue &value, ONNXType &out) {
    out = value.dtype == DType::Sequence   ? ONNX_TYPE_SEQUENCE
          : value.dtype == DType::Map      ? ONNX_TYPE_MAP
          : value.dtype == DType::Optional ? ONNX_TYPE_UNKNOWN
                                           : ONNX_TYPE_TENSOR;
  });
  serve(api.GetTypeInfo,
        [](const OrtValue &value, OrtTypeInfo *&out) { out = new OrtTypeInfo(typeInfoOf(value)); });
  serve(api.CreateValue,
        [](const OrtValue *const *items, size_t count, ONNXType kind, OrtValue *&out) {
          out = new OrtValue(makeList(arrayOf(items, count), kind));
        });
  serve(api.GetValueCount, [](const OrtValue &list, size_t &out) { out = itemsOf(list).size(); });
  serve(api.GetValue, [](const OrtValue &list, int index, OrtAllocator *, OrtValue *&out) {
    if (index < 0 || index >= std::ssize(itemsOf(list)))
      fail<InputError>("there is no item {0} among {1}", index, list.items.size());
    out = new OrtValue(copyOf(list.items[index]));
  });
}

} // namespace glassine::ort
