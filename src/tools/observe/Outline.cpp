#include "tools/observe/Outline.h"

#include "import/model/Protos.h"
#include "import/model/Splicing.h"
#include "ir/Origin.h"
#include "support/Error.h"
#include "tensor/Print.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

onnx::NodeProto protoOf(const ModelNode &node) {
  onnx::NodeProto found = *node.proto;
  found.set_name(node.name);
  auto rename = [](auto &written, ArrayRef<std::string> names) {
    for (std::string &name : written)
      if (!name.empty() && !names.empty())
        name = names.consume_front();
  };
  rename(*found.mutable_input(), node.inputs);
  rename(*found.mutable_output(), node.outputs);
  return found;
}

std::string describe(const ModelNode &node) {
  return describeNode(node.name, node.op, node.module, node.source);
}

std::string describeOrigin(StringRef name, StringRef module, StringRef source) {
  std::string both = format("{0} {1}", name.starts_with("/") ? "" : module, shortSource(source));
  return StringRef(both).trim().str();
}

std::string describeValue(const onnx::AttributeProto &attribute) {
  constexpr int maxItems = 16;
  constexpr size_t maxBytes = 200;
  auto list = [&](const auto &items, auto convert) {
    std::vector<std::string> texts;
    for (int index = 0; index < std::min(items.size(), maxItems); ++index)
      texts.push_back(convert(items[index]));
    return format("[{0}{1}]", llvm::join(texts, ", "), items.size() > maxItems ? ", ..." : "");
  };
  auto integer = [](int64_t value) { return std::to_string(value); };
  auto real = [](float value) { return formatElement(Tensor::scalar(DType::F32, value), 0); };
  auto text = [&](StringRef value) {
    return format("{0}{1}", value.take_front(maxBytes), value.size() > maxBytes ? "..." : "");
  };
  return attribute.has_i()          ? integer(attribute.i())
         : attribute.has_f()        ? real(attribute.f())
         : attribute.has_s()        ? text(attribute.s())
         : attribute.ints_size()    ? list(attribute.ints(), integer)
         : attribute.floats_size()  ? list(attribute.floats(), real)
         : attribute.strings_size() ? list(attribute.strings(), text)
                                    : "";
}

std::vector<std::string> tensorsReadBy(const ModelNode &node) {
  std::vector<std::string> read = node.inputs;
  for (const onnx::AttributeProto &attribute : node.proto->attribute()) {
    if (!attribute.has_g())
      continue;
    llvm::StringSet<> seen = definedNames(attribute.g());
    auto add = [&](const std::string &name) {
      if (!name.empty() && seen.insert(name).second)
        read.push_back(name);
    };
    forEachGraph(attribute.g(), [&](const onnx::GraphProto &inner) {
      for (const onnx::NodeProto &reader : inner.node())
        llvm::for_each(reader.input(), add);
      for (const onnx::ValueInfoProto &output : inner.output())
        add(output.name());
    });
  }
  return read;
}

std::vector<StringRef> Outline::tensorNames() const {
  std::vector<StringRef> names(sources.begin(), sources.end());
  for (const ModelNode &node : nodes)
    llvm::append_range(names, node.outputs);
  return names;
}

} // namespace glassine
