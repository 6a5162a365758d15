#pragma once

#include "support/LLVM.h"

#include <onnx/onnx_pb.h>

/// Small readers of ONNX's messages. Only the files that need protobuf's headers include this.
namespace glassine {

struct Declaration;

inline bool isDefaultDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

inline std::string domainOf(const onnx::NodeProto &node) {
  return isDefaultDomain(node.domain()) ? "" : node.domain();
}

/// "Conv" or "com.microsoft.Attention".
inline std::string qualifiedOp(StringRef domain, StringRef opType) {
  return (isDefaultDomain(domain) ? "" : domain.str() + ".") + opType.str();
}
inline std::string qualifiedOpOf(const onnx::NodeProto &node) {
  return qualifiedOp(node.domain(), node.op_type());
}

/// The domain, name and overload by which a call finds its function.
using FunctionKey = std::tuple<StringRef, StringRef, StringRef>;
inline FunctionKey functionKey(StringRef domain, StringRef name, StringRef overload) {
  return {isDefaultDomain(domain) ? "" : domain, name, overload};
}

/// ONNX's name for an element type, such as "float" or "float8e4m3fn".
inline std::string onnxNameOf(int64_t code) {
  bool isKnown =
      code == static_cast<int>(code) && onnx::TensorProto::DataType_IsValid(static_cast<int>(code));
  return isKnown ? StringRef(onnx::TensorProto::DataType_Name(static_cast<int>(code))).lower()
                 : std::to_string(code);
}

/// The value of the last entry with that key.
inline std::optional<StringRef>
lookUp(const google::protobuf::RepeatedPtrField<onnx::StringStringEntryProto> &entries,
       StringRef key) {
  for (const auto &entry : llvm::reverse(entries))
    if (entry.key() == key)
      return entry.value();
  return std::nullopt;
}

/// Visits a graph and then those in its nodes' attributes, at any depth.
inline void forEachGraph(const onnx::GraphProto &graph,
                         function_ref<void(const onnx::GraphProto &)> visit) {
  visit(graph);
  for (const onnx::NodeProto &node : graph.node())
    for (const onnx::AttributeProto &attribute : node.attribute())
      if (attribute.has_g())
        forEachGraph(attribute.g(), visit);
}

std::string notationOf(const onnx::TypeProto &type);
Declaration declarationOf(const onnx::ValueInfoProto &info);

} // namespace glassine
