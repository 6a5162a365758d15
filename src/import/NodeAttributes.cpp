#include "formats/Proto.h"
#include "import/Functions.h"
#include "import/Importer.h"
#include "import/Node.h"
#include "import/model/Protos.h"
#include "interp/ConstantReader.h"

#include "llvm/Support/SaveAndRestore.h"

// The part of `Node` that reads protobuf.
namespace glassine {

Node::Node(Importer &importer, const onnx::NodeProto &proto, ArrayRef<Value> operands)
    : whole(importer), proto(proto), cursor(importer.cursor), assumed(importer.assumptions),
      known(importer.values), operands(operands), results(proto.output_size()) {}

int64_t Node::opset() const { return whole.versionFor(proto); }

bool Node::wantsOutput(size_t index) const {
  return index < outputCount() && !proto.output(static_cast<int>(index)).empty();
}

static const onnx::AttributeProto *find(const onnx::NodeProto &node, StringRef name) {
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (attribute.name() == name)
      return &attribute;
  return nullptr;
}

bool Node::hasAttr(StringRef name) const { return find(proto, name) != nullptr; }

int64_t Node::intAttr(StringRef name, int64_t fallback) const {
  return hasAttr(name) ? find(proto, name)->i() : fallback;
}

float Node::floatAttr(StringRef name, float fallback) const {
  return hasAttr(name) ? find(proto, name)->f() : fallback;
}

Extents Node::intsAttr(StringRef name, ArrayRef<int64_t> fallback) const {
  return hasAttr(name) ? llvm::to_vector<4>(find(proto, name)->ints()) : Extents(fallback);
}

SmallVector<float> Node::floatsAttr(StringRef name) const {
  return hasAttr(name) ? llvm::to_vector(find(proto, name)->floats()) : SmallVector<float>();
}

StringRef Node::stringAttr(StringRef name) const {
  return hasAttr(name) ? StringRef(find(proto, name)->s()) : StringRef();
}

std::vector<std::string> Node::stringsAttr(StringRef name) const {
  if (!hasAttr(name))
    return {};
  return {find(proto, name)->strings().begin(), find(proto, name)->strings().end()};
}

StringRef Node::choiceAttr(StringRef name, ArrayRef<StringRef> choices) const {
  StringRef choice = stringAttr(name);
  if (choice.empty())
    return choices.front();
  check(llvm::is_contained(choices, choice), "'{0}' is '{1}', but must be one of {2}", name, choice,
        llvm::join(choices, ", "));
  return choice;
}

DType Node::dtypeAttr(StringRef name, DType fallback) const {
  int64_t code = intAttr(name, static_cast<int64_t>(fallback));
  std::optional<DType> dtype = dtypeFromOnnx(code);
  if (!dtype || isList(*dtype))
    fail<ModelError>("the element type {0} is not supported", onnxNameOf(code));
  return *dtype;
}

int64_t Node::axisAttr(StringRef name, Value x, int64_t fallback) const {
  return normalizeAxis(intAttr(name, fallback), rankOf(x));
}

Value Node::tensorAttr(StringRef name) {
  return whole.emitTensor(find(proto, name)->t(), proto.output(0));
}

Tensor Node::tensorAttrValue(StringRef name) {
  const onnx::TensorProto &tensor = find(proto, name)->t();
  if (tensor.data_type() == onnx::TensorProto::STRING)
    return fromProto(tensor);
  return evaluate(whole.tensors.constantOf(tensor, name));
}

Contents Node::typeAttr(StringRef name) const { return declaredContents(find(proto, name)->tp()); }

SmallVector<Value> Node::importGraphAttr(StringRef name, ArrayRef<Value> inputs) {
  const onnx::GraphProto &graph = find(proto, name)->g();
  // Before IR version 4, initializers had to be listed after the real inputs.
  auto hasDefault = [&](const onnx::ValueInfoProto &input) {
    return llvm::any_of(graph.initializer(),
                        [&](auto &tensor) { return tensor.name() == input.name(); });
  };
  check(std::ssize(inputs) <= graph.input_size() &&
            llvm::all_of(llvm::drop_begin(graph.input(), inputs.size()), hasDefault),
        "'{0}' has {1} inputs, but must have {2}", name, graph.input_size(), inputs.size());
  Importer::NamedValues named;
  for (auto [formal, value] : llvm::zip(graph.input(), inputs)) {
    check(value != nullptr, "it gives no value for the input '{0}' of '{1}'", formal.name(), name);
    named.emplace_back(formal.name(), value);
  }
  auto site = assumptions().enterSite(name);
  return whole.importGraph(graph, named);
}

int64_t Node::graphInputRank(StringRef name, size_t index) const {
  const auto &inputs = find(proto, name)->g().input();
  auto position = static_cast<int>(index);
  return position < inputs.size() ? inputs[position].type().tensor_type().shape().dim_size() : 0;
}

SmallVector<Value> Node::call(const Call &call) { return whole.emitCall(call); }

Dim Node::sizeFromRun(StringRef name, Range range) { return whole.sizeFromRun(name, range); }

Value Node::constant(const Tensor &tensor) { return whole.emitTensor(tensor, ""); }

Value Node::strings(ArrayRef<std::string> texts) {
  return constant(Tensor::ofStrings(std::ssize(texts), llvm::to_vector_of<StringRef>(texts)));
}

Value Node::inlineDefinition() {
  check(wantsOutput(0), "its first output has no name");
  llvm::SaveAndRestore modelOpset(whole.opset);
  llvm::SaveAndRestore inside(whole.isInDefinition, true);
  onnx::GraphProto body =
      definitionOfOp(proto, opset(),
                     llvm::map_to_vector(operands,
                                         [&](Value operand) {
                                           return operand ? std::optional(whole.contentsOf(operand))
                                                          : std::nullopt;
                                         }),
                     whole.opset);
  Importer::NamedValues arguments;
  for (Value operand : operands)
    if (operand)
      arguments.emplace_back(body.input(static_cast<int>(arguments.size())).name(), operand);
  auto site = assumptions().enterNumberedSite();
  SmallVector<Value> named = whole.importGraph(body, arguments);
  for (size_t index = outputCount(); index-- > 0;)
    if (wantsOutput(index))
      setOutput(index, named.pop_back_val());
  return results.front();
}

} // namespace glassine
