#include "import/Functions.h"

#include "import/Node.h"
#include "import/model/Protos.h"

#include <onnx/defs/schema.h>

namespace glassine {

static onnx::TypeProto typeProtoOf(const std::optional<Contents> &operand) {
  onnx::TypeProto type;
  if (!operand)
    return type;
  // No definition takes any other list than a sequence of tensors.
  bool isSequence = dtypeOfNotation(operand->notation) == DType::Sequence;
  auto &tensor = *(isSequence ? *type.mutable_sequence_type()->mutable_elem_type() : type)
                      .mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(operand->dtype));
  if (isSequence)
    return type;
  onnx::TensorShapeProto &shape = *tensor.mutable_shape();
  for (const Dim &extent : *operand->shape) {
    auto *dim = shape.add_dim();
    if (extent.isConstant())
      dim->set_dim_value(extent.constantTerm());
  }
  return type;
}

static onnx::FunctionProto functionOf(const onnx::OpSchema &schema, const onnx::NodeProto &node,
                                      ArrayRef<std::optional<Contents>> operands, int opset) {
  if (const onnx::FunctionProto *fixed = schema.GetFunction(opset))
    return *fixed;
  std::vector<onnx::TypeProto> types;
  for (const std::optional<Contents> &operand : operands)
    types.push_back(typeProtoOf(operand));
  onnx::FunctionProto function;
  std::string why;
  try {
    if (schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types),
                                             function, opset))
      return function;
  } catch (const std::exception &error) {
    why = format(": {0}", error.what());
  }
  fail<ModelError>("ONNX does not define it for these operands and attributes{0}", why);
}

/// Gives `inner` the attributes of `call` that it refers to, and drops any that has no value.
static void bindAttributes(onnx::NodeProto &inner, const onnx::NodeProto &call) {
  google::protobuf::RepeatedPtrField<onnx::AttributeProto> bound;
  for (onnx::AttributeProto &attribute : *inner.mutable_attribute()) {
    if (attribute.has_g())
      for (onnx::NodeProto &nested : *attribute.mutable_g()->mutable_node())
        bindAttributes(nested, call);
    if (attribute.ref_attr_name().empty())
      *bound.Add() = attribute;
    for (const onnx::AttributeProto &actual : call.attribute())
      if (actual.name() == attribute.ref_attr_name())
        (*bound.Add() = actual).set_name(attribute.name());
  }
  inner.mutable_attribute()->Swap(&bound);
}

onnx::GraphProto definitionOfOp(const onnx::NodeProto &node, int64_t version,
                                ArrayRef<std::optional<Contents>> operands, int64_t &opset) {
  const onnx::OpSchema &schema =
      *onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(version), domainOf(node));
  onnx::NodeProto call = node;
  for (const auto &[name, formal] : schema.attributes()) {
    auto isIt = [&](const onnx::AttributeProto &given) { return given.name() == name; };
    if (formal.default_value.has_type() && llvm::none_of(node.attribute(), isIt))
      *call.add_attribute() = formal.default_value;
  }
  onnx::FunctionProto function = functionOf(schema, call, operands, static_cast<int>(version));
  for (const onnx::OperatorSetIdProto &imported : function.opset_import())
    if (isDefaultDomain(imported.domain()))
      opset = imported.version();

  // A variadic op's definition has as many inputs and outputs as its graph.
  auto fits = [](const auto &actual, int formal) {
    return llvm::all_of(llvm::drop_begin(actual, std::min(formal, actual.size())),
                        [](const std::string &name) { return name.empty(); });
  };
  check(fits(node.input(), function.input_size()), "it has {0} inputs, but its graph takes {1}",
        node.input_size(), function.input_size());
  check(fits(node.output(), function.output_size()), "it has {0} outputs, but its graph gives {1}",
        node.output_size(), function.output_size());

  onnx::GraphProto graph;
  llvm::StringSet<> absent;
  for (auto [index, name] : llvm::enumerate(function.input())) {
    if (index < operands.size() && operands[index])
      graph.add_input()->set_name(name);
    else
      absent.insert(name);
  }
  for (auto [formal, actual] : llvm::zip(function.output(), node.output()))
    if (!actual.empty())
      graph.add_output()->set_name(formal);
  graph.mutable_node()->Swap(function.mutable_node());
  for (onnx::NodeProto &inner : *graph.mutable_node()) {
    bindAttributes(inner, call);
    for (std::string &input : *inner.mutable_input())
      if (absent.contains(input))
        input.clear();
  }
  return graph;
}

} // namespace glassine
