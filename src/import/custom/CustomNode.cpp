// runtime/routines/Custom.cpp describes the call's arguments.

#include "import/custom/CustomNode.h"

#include "import/custom/ShapeRule.h"
#include "import/model/Protos.h"

#include "llvm/ADT/StringSet.h"

namespace glassine {

using onnx::AttributeProto;

/// As `glassine_attribute` has it.
static Tensor valueOfAttribute(Node &node, const AttributeProto &attribute) {
  const std::string &name = attribute.name();
  switch (attribute.type()) {
  case AttributeProto::FLOAT:
    return Tensor::of<float>({}, attribute.f());
  case AttributeProto::INT:
    return Tensor::of<int64_t>({}, attribute.i());
  case AttributeProto::STRING:
    // A view, so that the string's zero follows.
    return {DType::U8, std::ssize(attribute.s()), const_cast<char *>(attribute.s().c_str()),
            nullptr};
  case AttributeProto::TENSOR:
    return node.tensorAttrValue(name);
  case AttributeProto::FLOATS:
    return Tensor::of<float>(attribute.floats_size(), node.floatsAttr(name));
  case AttributeProto::INTS:
    return Tensor::of<int64_t>(attribute.ints_size(), node.intsAttr(name));
  case AttributeProto::STRINGS:
    return Tensor::ofStrings(attribute.strings_size(),
                             llvm::to_vector_of<StringRef>(attribute.strings()));
  default:
    fail<ModelError>("a custom op cannot take the attribute '{0}', which is of the kind {1}", name,
                     StringRef(AttributeProto::AttributeType_Name(attribute.type())).lower());
  }
}

static SmallVector<Call::Result, 2> resultsOf(Node &node, const onnx::NodeProto &proto,
                                              const glassine_custom_op &op,
                                              ArrayRef<Tensor> values) {
  std::vector<glassine_attribute> attributes;
  for (auto [attribute, value] : llvm::zip(proto.attribute(), values))
    attributes.push_back({attribute.name().c_str(),
                          static_cast<glassine_attribute_kind>(attribute.type()),
                          value.asArgument()});
  auto results = applyShapeRule(op, node,
                                {node.opset(), node.inputs().size(), node.outputCount(),
                                 attributes.data(), attributes.size()});
  check(!results.empty(), "its shape rule declares no outputs");
  for (size_t index = results.size(); index < node.outputCount(); ++index)
    check(!node.wantsOutput(index), "it has {0} outputs, but its shape rule declares only {1}",
          node.outputCount(), results.size());
  return results;
}

static void addAttribute(Call &call, Node &node, const AttributeProto &attribute,
                         const Tensor &value) {
  call.texts.push_back(attribute.name());
  size_t before = call.texts.size();
  if (attribute.type() == AttributeProto::STRING)
    call.texts.push_back(attribute.s());
  else if (attribute.type() == AttributeProto::STRINGS)
    llvm::append_range(call.texts, attribute.strings());
  else
    call.operands.push_back(node.constant(value));
  call.integers.append({attribute.type(), static_cast<int64_t>(call.texts.size() - before)});
}

Value importCustomNode(Node &node, const onnx::NodeProto &proto, const glassine_custom_op &op) {
  check(node.outputCount() > 0, "it has no outputs, but a custom op needs at least 1");
  for (Value input : node.inputs())
    if (input && isList(dtypeOf(input)))
      fail<ModelError>("a custom op takes only tensors, and no {0}", nameOf(dtypeOf(input)));
  llvm::StringSet<> names;
  std::vector<Tensor> values;
  for (const AttributeProto &attribute : proto.attribute()) {
    check(names.insert(attribute.name()).second, "it has the attribute '{0}' twice",
          attribute.name());
    values.push_back(valueOfAttribute(node, attribute));
  }

  Call call{.routine = customRoutine,
            .results = resultsOf(node, proto, op, values),
            .texts = {domainOf(proto), proto.op_type()},
            .isPure = false};
  call.integers = {node.opset(), proto.input_size(), proto.output_size(), proto.attribute_size(),
                   std::ssize(call.results)};
  for (Value input : node.inputs()) {
    call.integers.push_back(input ? 1 : 0);
    if (input)
      call.operands.push_back(input);
  }
  for (auto [attribute, value] : llvm::zip(proto.attribute(), values))
    addAttribute(call, node, attribute, value);
  for (Call::Result &result : call.results) {
    call.integers.push_back(std::ssize(result.shape));
    for (Dim &dim : result.shape) {
      bool isFromRun = dim == GLASSINE_SIZE_FROM_RUN;
      call.integers.push_back(isFromRun ? -1 : dim);
      if (isFromRun)
        dim = node.sizeFromRun("size");
    }
  }

  SmallVector<Value> results = node.call(call);
  for (size_t index = 0; index < std::min(results.size(), node.outputCount()); ++index)
    node.setOutput(index, results[index]);
  return results.front();
}

} // namespace glassine
