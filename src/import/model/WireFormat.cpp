#include "import/model/WireFormat.h"

#include "import/Limits.h"
#include "support/Error.h"

#include "llvm/Support/LEB128.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

namespace glassine {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

/// A `raw_data` of up to this many bytes stays in the message, since the IR holds such small
/// constants inline.
constexpr size_t maxKeptBytes = 64;

namespace {
enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor };

struct Nesting {
  Message outer;
  int field;
  Message inner;
};

/// The fields through which tensors are reached.
constexpr Nesting nestings[] = {
    {Message::Model, onnx::ModelProto::kGraphFieldNumber, Message::Graph},
    {Message::Model, onnx::ModelProto::kFunctionsFieldNumber, Message::Function},
    {Message::Function, onnx::FunctionProto::kNodeFieldNumber, Message::Node},
    {Message::Graph, onnx::GraphProto::kNodeFieldNumber, Message::Node},
    {Message::Graph, onnx::GraphProto::kInitializerFieldNumber, Message::Tensor},
    {Message::Node, onnx::NodeProto::kAttributeFieldNumber, Message::Attribute},
    {Message::Attribute, onnx::AttributeProto::kTFieldNumber, Message::Tensor},
    {Message::Attribute, onnx::AttributeProto::kGFieldNumber, Message::Graph},
};
} // namespace

static void writeField(llvm::raw_ostream &os, int field, StringRef payload) {
  llvm::encodeULEB128(WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED),
                      os);
  llvm::encodeULEB128(payload.size(), os);
  os << payload;
}

static void writeEntry(llvm::raw_ostream &os, StringRef key, size_t number) {
  onnx::StringStringEntryProto entry;
  entry.set_key(key.str());
  entry.set_value(std::to_string(number));
  writeField(os, onnx::TensorProto::kExternalDataFieldNumber, entry.SerializeAsString());
}

static std::optional<std::string> rewrite(Message message, StringRef bytes, const char *fileStart,
                                          int depth) {
  if (message == Message::Graph && ++depth > limits::maxGraphNesting)
    fail<ModelError>("its graphs are nested more than {0} deep", limits::maxGraphNesting);
  std::string result;
  llvm::raw_string_ostream os(result);
  CodedInputStream input(bytes.bytes_begin(), static_cast<int>(bytes.size()));
  for (size_t start = 0; start < bytes.size(); start = input.CurrentPosition()) {
    uint32_t tag = input.ReadTag();
    if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (!WireFormatLite::SkipField(&input, tag))
        return std::nullopt;
      os << bytes.slice(start, input.CurrentPosition());
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length) || !input.Skip(length))
      return std::nullopt;
    StringRef payload = bytes.take_front(input.CurrentPosition()).take_back(length);
    int field = WireFormatLite::GetTagFieldNumber(tag);
    const Nesting *nesting = llvm::find_if(nestings, [&](const Nesting &each) {
      return each.outer == message && each.field == field;
    });

    if (nesting != std::end(nestings)) {
      std::optional<std::string> inner = rewrite(nesting->inner, payload, fileStart, depth);
      if (!inner)
        return std::nullopt;
      writeField(os, field, *inner);
    } else if (message == Message::Tensor && field == onnx::TensorProto::kRawDataFieldNumber &&
               payload.size() > maxKeptBytes) {
      writeEntry(os, embeddedOffsetKey, payload.data() - fileStart);
      writeEntry(os, embeddedLengthKey, payload.size());
    } else {
      writeField(os, field, payload);
    }
  }
  return result;
}

std::optional<std::string> withoutRawData(StringRef model) {
  return rewrite(Message::Model, model, model.data(), /*depth=*/0);
}

} // namespace glassine
