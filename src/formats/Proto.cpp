#include "formats/Proto.h"

#include "support/Error.h"
#include "tensor/Convert.h"

#include <onnx/onnx_pb.h>
// It needs the macros of the header above.
#include <onnx/onnx-data.pb.h>

namespace glassine {

/// The typed field in which ONNX keeps elements of type `T`.
template <typename T>
static const auto &fieldFor(const onnx::TensorProto &proto) {
  if constexpr (std::is_same_v<T, float>)
    return proto.float_data();
  else if constexpr (std::is_same_v<T, double>)
    return proto.double_data();
  else if constexpr (std::is_same_v<T, int64_t>)
    return proto.int64_data();
  else if constexpr (std::is_same_v<T, uint32_t> || std::is_same_v<T, uint64_t>)
    return proto.uint64_data();
  else
    return proto.int32_data();
}

template <typename T>
static Tensor fromTypedField(const onnx::TensorProto &proto, ArrayRef<int64_t> shape) {
  const auto &field = fieldFor<T>(proto);
  if (field.size() != elementCount(shape))
    fail<Error>("it is {0}, but has {1} elements", describeType(dtypeOf<T>(), shape), field.size());
  Tensor tensor = Tensor::uninitialized(dtypeOf<T>(), shape);
  llvm::transform(field, tensor.values<T>().begin(), [](auto value) {
    if constexpr (isNarrow<T>) {
      using Bits = std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>;
      // Writers may extend the sign of a whole byte or word, but 6 bits come without it.
      if (T::bitCount == 6
              ? value >> T::bitCount != 0
              : !std::in_range<Bits>(value) && !std::in_range<std::make_signed_t<Bits>>(value))
        fail<Error>("{0} is not the bit pattern of a {1}", value, nameOf(dtypeOf<T>()));
      return std::bit_cast<T>(static_cast<Bits>(value));
    } else {
      if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>)
        if (!std::in_range<T>(value))
          fail<Error>("its element {0} does not fit {1}", value, nameOf(dtypeOf<T>()));
      return static_cast<T>(value);
    }
  });
  return tensor;
}

int64_t packedBytes(DType dtype, int64_t count) {
  int64_t bits = bitWidth(dtype);
  return count / 8 * bits + (count % 8 * bits + 7) / 8;
}

/// The elements follow one another from the lowest bit on, and may span two bytes.
static Tensor unpack(DType dtype, ArrayRef<int64_t> shape, StringRef packed) {
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  int64_t bits = bitWidth(dtype), position = 0;
  for (uint8_t &element : tensor.values<uint8_t>()) {
    const uint8_t *bytes = packed.bytes_begin() + position / 8;
    int word = bytes[0] | (position % 8 + bits > 8 ? bytes[1] << 8 : 0);
    element = word >> position % 8 & ((1 << bits) - 1);
    position += bits;
  }
  return tensor;
}

static std::string pack(const Tensor &tensor) {
  std::string packed(packedBytes(tensor.dtype(), tensor.size()), '\0');
  int64_t bits = bitWidth(tensor.dtype()), position = 0;
  for (uint8_t element : tensor.values<uint8_t>()) {
    auto *bytes = reinterpret_cast<uint8_t *>(&packed[position / 8]);
    int word = (element & ((1 << bits) - 1)) << position % 8;
    bytes[0] |= word & UINT8_MAX;
    if (word > UINT8_MAX)
      bytes[1] |= word >> 8;
    position += bits;
  }
  return packed;
}

Tensor fromProto(const onnx::TensorProto &proto) {
  std::optional<DType> dtype = dtypeFromOnnx(proto.data_type());
  if (!onnx::TensorProto::DataType_IsValid(proto.data_type()))
    fail<Error>("its element type {0} is unknown", proto.data_type());
  if (!dtype)
    fail<Error>("its element type {0} is not supported",
                StringRef(onnx::TensorProto::DataType_Name(proto.data_type())).lower());
  if (proto.data_location() == onnx::TensorProto::EXTERNAL)
    fail<Error>("its elements are in an external file");
  if (proto.has_segment())
    fail<Error>("it is one segment of a larger tensor, which is not supported");

  Extents shape(proto.dims().begin(), proto.dims().end());
  if (*dtype == DType::String) {
    if (proto.string_data_size() != elementCount(shape))
      fail<Error>("it is {0}, but has {1} elements", describeType(*dtype, shape),
                  proto.string_data_size());
    return Tensor::ofStrings(shape, llvm::to_vector_of<StringRef>(proto.string_data()));
  }
  StringRef raw = proto.raw_data();
  size_t expected = packedBytes(*dtype, elementCount(shape));
  bool isPacked = bitWidth(*dtype) < 8;
  // The typed field packs only the types that divide a byte.
  if (raw.empty() && isPacked && 8 % bitWidth(*dtype) == 0)
    return unpack(*dtype, shape,
                  fromTypedField<UInt4>(proto, static_cast<int64_t>(expected)).bytes());
  if (raw.empty())
    return visitDType(*dtype, [&]<typename T>() { return fromTypedField<T>(proto, shape); });
  if (raw.size() != expected)
    fail<Error>("it is {0}, which takes {1} bytes, but has {2}", describeType(*dtype, shape),
                expected, raw.size());
  Tensor tensor = isPacked ? unpack(*dtype, shape, raw) : Tensor::fromBytes(*dtype, shape, raw);
  normalizeBools(tensor);
  return tensor;
}

static Tensor fromProto(const onnx::MapProto &map) {
  std::vector<Tensor> values;
  for (const onnx::TensorProto &value : map.values().tensor_values())
    if (values.emplace_back(fromProto(value)).size() != 1 ||
        values.back().dtype() != values[0].dtype())
      fail<Error>("a map's values must be single elements of one type");
  Tensor keys = map.key_type() == onnx::TensorProto::STRING
                    ? Tensor::ofStrings(map.string_keys_size(),
                                        llvm::to_vector_of<StringRef>(map.string_keys()))
                    : Tensor::of<int64_t>(map.keys_size(), llvm::to_vector(map.keys()));
  if (keys.size() != std::ssize(values))
    fail<Error>("a map has {0} keys, but {1} values", keys.size(), values.size());
  std::string bytes;
  for (const Tensor &value : values)
    bytes += value.bytes();
  DType dtype = values.empty() ? DType::F32 : values[0].dtype();
  return Tensor::ofItems(DType::Map, {keys, Tensor::fromBytes(dtype, keys.shape(), bytes)});
}

static Tensor fromProto(const onnx::SequenceProto &sequence) {
  std::vector<Tensor> items;
  for (const onnx::TensorProto &tensor : sequence.tensor_values())
    items.push_back(fromProto(tensor));
  for (const onnx::MapProto &map : sequence.map_values())
    items.push_back(fromProto(map));
  return Tensor::ofItems(DType::Sequence, items);
}

static Tensor fromProto(const onnx::OptionalProto &optional) {
  std::vector<Tensor> items;
  if (optional.has_tensor_value())
    items = {fromProto(optional.tensor_value())};
  else if (optional.has_sequence_value())
    items = {fromProto(optional.sequence_value())};
  return Tensor::ofItems(DType::Optional, items);
}

static bool parse(google::protobuf::Message &message, StringRef bytes) {
  return std::in_range<int>(bytes.size()) &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

template <typename Message>
static NamedTensor parseList(StringRef bytes, DType kind) {
  Message message;
  if (!parse(message, bytes) || !message.GetReflection()->GetUnknownFields(message).empty())
    fail<Error>("it is not an ONNX {0}, or is cut short", nameOf(kind));
  return {message.name(), fromProto(message)};
}

NamedTensor parseProto(StringRef bytes, DType wanted) {
  // Nothing in the bytes says which message they are.
  if (isList(wanted))
    return (wanted == DType::Sequence ? parseList<onnx::SequenceProto>
            : wanted == DType::Map    ? parseList<onnx::MapProto>
                                      : parseList<onnx::OptionalProto>)(bytes, wanted);
  onnx::TensorProto proto;
  if (!parse(proto, bytes) || proto.data_type() == onnx::TensorProto::UNDEFINED)
    fail<Error>("it is not an ONNX TensorProto, or is cut short");
  return {proto.name(), fromProto(proto)};
}

std::string rawDataOf(const Tensor &tensor) {
  return bitWidth(tensor.dtype()) < 8 ? pack(tensor) : tensor.bytes().str();
}

onnx::TensorProto toProto(const NamedTensor &named) {
  onnx::TensorProto proto;
  proto.set_name(named.name);
  proto.set_data_type(static_cast<int32_t>(named.tensor.dtype()));
  proto.mutable_dims()->Add(named.tensor.shape().begin(), named.tensor.shape().end());
  if (named.tensor.dtype() == DType::String)
    for (int64_t i = 0; i < named.tensor.size(); ++i)
      proto.add_string_data(named.tensor.stringAt(i).str());
  else
    proto.set_raw_data(rawDataOf(named.tensor));
  return proto;
}

std::string serializeProto(const NamedTensor &named) {
  auto serialize = [&](const auto &message) {
    if (message.ByteSizeLong() > INT32_MAX)
      fail<Error>("'{0}' is too large for a .pb file; use .npy", named.name);
    return message.SerializeAsString();
  };
  DType dtype = named.tensor.dtype();
  if (!isList(dtype))
    return serialize(toProto(named));
  onnx::SequenceProto sequence;
  sequence.set_name(named.name);
  sequence.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor &item : named.tensor.items())
    if (!isList(item.dtype()))
      *sequence.add_tensor_values() = toProto({"", item});
  if (dtype != DType::Sequence || sequence.tensor_values_size() != std::ssize(named.tensor.items()))
    fail<Error>("'{0}' cannot be written as a .pb file: it is no tensor, nor a sequence of them",
                named.name);
  return serialize(sequence);
}

} // namespace glassine
