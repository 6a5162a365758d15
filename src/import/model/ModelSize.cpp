#include "import/model/ModelSize.h"

#include "import/Limits.h"
#include "import/model/Protos.h"
#include "support/Error.h"

#include "llvm/ADT/DenseMap.h"

namespace glassine {
namespace {

struct Size {
  int64_t nodes = 0, bytes = 0;
};

/// Where nodes are measured: in the main graph, or in one call of a function.
struct Place {
  /// The sizes of the call's attributes, each of which is copied wherever the function refers to
  /// it.
  const std::map<StringRef, Size> *arguments = nullptr;
  /// The length of the enclosing nodes' names, with which an inlined node's name begins.
  int64_t prefixBytes = 0;
  /// The longest name of a tensor, and the most metadata, that a caller hands down.
  int64_t nameBytes = 0, metadataBytes = 0;
  int depth = 0;
};

class Measurer {
public:
  explicit Measurer(const onnx::ModelProto &model) {
    for (const onnx::FunctionProto &function : model.functions())
      functions[functionKey(function.domain(), function.name(), function.overload())] = &function;
  }

  void measure(const onnx::GraphProto &graph, const Place &place) {
    for (const onnx::NodeProto &node : graph.node())
      measure(node, place);
  }

private:
  void add(Size size) {
    total = {total.nodes + size.nodes, total.bytes + size.bytes};
    check(total.nodes <= limits::maxNodes, "{0} more than {1} nodes",
          functions.empty() ? "it has" : "its functions expand to", limits::maxNodes);
    check(total.bytes <= limits::maxInlinedBytes, "its functions expand to more than {0} MiB",
          limits::maxInlinedBytes >> 20);
  }

  /// Returns what it added to the total.
  Size measure(const onnx::AttributeProto &attribute, const Place &place) {
    Size before = total;
    if (place.arguments)
      if (auto found = place.arguments->find(attribute.ref_attr_name());
          found != place.arguments->end())
        add(found->second);
    measure(attribute.g(), place);
    for (const onnx::GraphProto &graph : attribute.graphs())
      measure(graph, place);
    return {total.nodes - before.nodes, total.bytes - before.bytes + bytesOf(attribute)};
  }

  void measure(const onnx::NodeProto &node, Place place) {
    check(place.depth++ <= limits::maxGraphNesting, "its {0} nested more than {1} deep, at {2}",
          functions.empty() ? "graphs are" : "functions are recursive or", limits::maxGraphNesting,
          node.op_type());
    place.prefixBytes += std::ssize(node.name()) + std::ssize(node.op_type());
    int64_t inherited = place.prefixBytes + place.metadataBytes +
                        place.nameBytes * (node.input_size() + node.output_size());
    add({1, place.arguments ? inherited : 0});

    std::map<StringRef, Size> arguments;
    for (const onnx::AttributeProto &attribute : node.attribute())
      arguments[attribute.name()] = measure(attribute, place);
    auto called = functions.find(functionKey(node.domain(), node.op_type(), node.overload()));
    if (called == functions.end())
      return;

    const onnx::FunctionProto &function = *called->second;
    add({0, bytesOf(function)});
    for (const onnx::AttributeProto &fallback : function.attribute_proto())
      if (!arguments.contains(fallback.name()))
        arguments[fallback.name()] = measure(fallback, place);
    for (const std::string &name : llvm::concat<const std::string>(node.input(), node.output()))
      place.nameBytes = std::max(place.nameBytes, std::ssize(name));
    int64_t metadataBytes = std::ssize(node.doc_string());
    for (const onnx::StringStringEntryProto &entry : node.metadata_props())
      metadataBytes += bytesOf(entry);
    place.metadataBytes = std::max(place.metadataBytes, metadataBytes);
    place.arguments = &arguments;
    for (const onnx::NodeProto &inner : function.node())
      measure(inner, place);
  }

  int64_t bytesOf(const google::protobuf::Message &message) {
    if (functions.empty())
      return 0;
    auto [entry, isNew] = knownBytes.try_emplace(&message);
    if (isNew)
      entry->second = static_cast<int64_t>(message.ByteSizeLong());
    return entry->second;
  }

  std::map<FunctionKey, const onnx::FunctionProto *> functions;
  llvm::DenseMap<const void *, int64_t> knownBytes;
  Size total;
};

} // namespace

void checkModelSize(const onnx::ModelProto &model) { Measurer(model).measure(model.graph(), {}); }

} // namespace glassine
