#include "tools/trace/NodeModel.h"

#include "import/model/Protos.h"
#include "support/Error.h"

namespace glassine::trace {

Model modelOfNode(const Model &model, const ModelNode &node, ArrayRef<NamedTensor> operands,
                  ArrayRef<std::string> outputs) {
  if (llvm::is_contained({"Constant", "If", "Loop", "Scan", "SequenceMap"}, node.op) ||
      llvm::any_of(operands, [](auto &operand) { return isList(operand.tensor.dtype()); }))
    fail<InputError>("node '{0}' ({1}) has no loops of its own", node.name, node.op);
  onnx::ModelProto proto;
  proto.set_ir_version(model.proto().ir_version());
  *proto.mutable_opset_import() = model.proto().opset_import();
  onnx::GraphProto &graph = *proto.mutable_graph();
  *graph.add_node() = protoOf(node);
  for (const auto &[name, tensor] : operands) {
    onnx::ValueInfoProto &input = *graph.add_input();
    input.set_name(name);
    auto &type = *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(static_cast<int>(tensor.dtype()));
    onnx::TensorShapeProto &shape = *type.mutable_shape();
    for (int64_t extent : tensor.shape())
      shape.add_dim()->set_dim_value(extent);
  }
  for (const std::string &name : outputs)
    graph.add_output()->set_name(name);
  return Model::fromBytes(proto.SerializeAsString());
}

} // namespace glassine::trace
