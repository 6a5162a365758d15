#include "import/model/TensorData.h"

#include "formats/Proto.h"
#include "import/Limits.h"
#include "import/model/Protos.h"
#include "import/model/WireFormat.h"
#include "interp/Elementwise.h"
#include "support/Error.h"
#include "support/OtherFiles.h"

#include "llvm/Support/FileSystem.h"

#include <numeric>

namespace glassine {

StringRef TensorData::embeddedSource() {
  if (!embedded.empty())
    return embedded;
  const auto &[bytes, owner] = model.file();
  if (llvm::sys::fs::is_regular_file(model.path())) {
    embedded = model.path();
    storeOf(context).add(embedded, bytes, owner);
  } else {
    // A later process could not map these bytes, so they count as computed, and a dump saves them.
    embedded = storeOf(context).add(
        Tensor(DType::U8, std::ssize(bytes), const_cast<char *>(bytes.data()), owner));
  }
  return embedded;
}

StringRef TensorData::externalSource(StringRef location) {
  if (auto found = external.find(location); found != external.end())
    return found->second;
  std::string path = model.resolve(location);
  if (!llvm::sys::fs::is_regular_file(path))
    fail<Error>("its external data '{0}' is missing\n  hint: it belongs beside the model", path);
  auto [bytes, owner] = mapFile(path);
  if (isLfsPointer(bytes))
    fail<Error>(
        "its external data '{0}' is a Git LFS pointer\n  hint: fetch it with 'git lfs pull'", path);
  storeOf(context).add(path, bytes, owner);
  return external[location] = path;
}

static std::optional<int64_t> numberEntry(const onnx::TensorProto &tensor, StringRef key) {
  std::optional<StringRef> text = lookUp(tensor.external_data(), key);
  int64_t number = 0;
  if (text && (text->getAsInteger(10, number) || number < 0))
    fail<Error>("its external data has the invalid {0} '{1}'", key, *text);
  return text ? std::optional(number) : std::nullopt;
}

/// The shortest words of whole bytes that hold whole elements of `bits`, as a column.
static Constant wordsOf(const Constant &bytes, int64_t bits) {
  int64_t width = std::lcm(bits, 8) / 8, count = (bytes.size() + width - 1) / width;
  if (width == 1)
    return bytes.reshape({count, 1});
  MLIRContext *context = bytes.recipe().getContext();
  auto number = [&](DType dtype, int64_t value) {
    return Constant::of(context, Tensor::scalar(dtype, static_cast<double>(value)));
  };
  Constant padding = number(DType::U8, 0).broadcast(count * width - bytes.size());
  Constant rows = Constant::concat({bytes, padding}, 0).reshape({count, width});
  Constant words = number(DType::U32, 0);
  for (int64_t i = 0; i < width; ++i) {
    Constant byte =
        Constant::map(ScalarFn::Cast, DType::U32, rows.slice({0, i}, {1, 1}, {count, 1}));
    byte = Constant::map(ScalarFn::ShiftLeft, DType::U32, {byte, number(DType::U32, 8 * i)});
    words = Constant::map(ScalarFn::Or, DType::U32, {words, byte});
  }
  return words;
}

/// The elements that bytes hold, lowest bits first.
static Constant unpacked(const Constant &bytes, DType dtype, ArrayRef<int64_t> shape) {
  int64_t bits = bitWidth(dtype);
  Constant words = wordsOf(bytes, bits);
  Extents shifts;
  for (int64_t shift = 0; shift < std::lcm(bits, 8); shift += bits)
    shifts.push_back(shift);
  Constant amounts =
      Constant::of(bytes.recipe().getContext(),
                   castElements(Tensor::of<int64_t>(std::ssize(shifts), shifts), words.dtype()));
  Constant low = Constant::map(ScalarFn::ShiftRight, words.dtype(), {words, amounts});
  if (low.dtype() != DType::U8)
    low = Constant::map(ScalarFn::Cast, DType::U8, low);
  return Constant::map(ScalarFn::BitCast, dtype, low)
      .reshape(low.size())
      .slice(0, 1, elementCount(shape))
      .reshape(shape);
}

Constant TensorData::read(const onnx::TensorProto &tensor, StringRef name) {
  if (tensor.dims_size() > limits::maxRank)
    fail<Error>("its rank {0} is above the limit of {1}", tensor.dims_size(), limits::maxRank);
  std::optional<DType> dtype = dtypeFromOnnx(tensor.data_type());
  bool isExternal = tensor.data_location() == onnx::TensorProto::EXTERNAL;
  if (!dtype || isReference(*dtype) ||
      (!isExternal && !lookUp(tensor.external_data(), embeddedOffsetKey)))
    return Constant::of(context, fromProto(tensor), name);

  Extents shape(tensor.dims().begin(), tensor.dims().end());
  int64_t size = packedBytes(*dtype, elementCount(shape));
  int64_t offset = numberEntry(tensor, isExternal ? "offset" : embeddedOffsetKey).value_or(0);
  int64_t length = numberEntry(tensor, isExternal ? "length" : embeddedLengthKey).value_or(size);
  // Some writers give a length of 0 for "as much as it takes".
  if (length != size && length != 0)
    fail<Error>("it is {0}, which takes {1} bytes, but has {2}", describeType(*dtype, shape), size,
                length);
  StringRef source = isExternal
                         ? externalSource(lookUp(tensor.external_data(), "location").value_or(""))
                         : embeddedSource();
  int64_t available = std::ssize(storeOf(context).bytes(source));
  if (size > available - offset)
    fail<Error>("its external data '{0}' is too short: it needs {1} bytes at offset {2}, but the "
                "file has {3}",
                source, size, offset, available);
  if (bitWidth(*dtype) < 8)
    return unpacked(Constant::stored(context, name, DType::U8, size, source, offset), *dtype,
                    shape);
  return Constant::stored(context, name, *dtype, shape, source, offset);
}

Constant TensorData::constantOf(const onnx::TensorProto &tensor, StringRef name) try {
  return read(tensor, name);
} catch (const Error &error) {
  fail<ModelError>("cannot read the tensor '{0}': {1}", name, error.what());
}

} // namespace glassine
