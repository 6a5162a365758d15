#include "import/model/Splicing.h"

#include "import/model/Protos.h"
#include "support/Error.h"

namespace glassine {

using Renaming = llvm::StringMap<std::string>;

llvm::StringSet<> definedNames(const onnx::GraphProto &graph) {
  llvm::StringSet<> names;
  forEachGraph(graph, [&](const onnx::GraphProto &any) {
    for (const onnx::ValueInfoProto &input : any.input())
      names.insert(input.name());
    for (const onnx::TensorProto &initializer : any.initializer())
      names.insert(initializer.name());
    for (const onnx::NodeProto &node : any.node())
      names.insert(node.output().begin(), node.output().end());
  });
  names.erase("");
  return names;
}

std::string takeName(const std::string &wanted, llvm::StringSet<> &taken) {
  std::string name = wanted;
  for (int copy = 2; !taken.insert(name).second; ++copy)
    name = format("{0}_{1}", wanted, copy);
  return name;
}

static void rename(onnx::GraphProto &graph, const Renaming &renaming) {
  auto update = [&](std::string &name) {
    if (auto found = renaming.find(name); found != renaming.end())
      name = found->second;
  };
  for (auto *infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()})
    for (onnx::ValueInfoProto &info : *infos)
      update(*info.mutable_name());
  for (onnx::TensorProto &initializer : *graph.mutable_initializer())
    update(*initializer.mutable_name());
  for (onnx::TensorAnnotation &note : *graph.mutable_quantization_annotation())
    update(*note.mutable_tensor_name());
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    llvm::for_each(*node.mutable_input(), update);
    llvm::for_each(*node.mutable_output(), update);
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        rename(*attribute.mutable_g(), renaming);
  }
}

bool inlineBranches(onnx::GraphProto &graph, function_ref<std::optional<bool>(StringRef)> valueOf) {
  std::map<int, onnx::GraphProto> branches;
  for (auto [index, node] : llvm::enumerate(*graph.mutable_node())) {
    std::optional<bool> condition =
        qualifiedOpOf(node) == "If" ? valueOf(node.input(0)) : std::nullopt;
    if (!condition)
      continue;
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.name() == (*condition ? "then_branch" : "else_branch"))
        branches[static_cast<int>(index)].Swap(attribute.mutable_g());
    node.clear_attribute();
  }

  // Branches may use the names of each other's tensors, and of later ones. Nodes' names must not
  // repeat either.
  llvm::StringSet<> taken = definedNames(graph), nodeNames;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  nodes.Swap(graph.mutable_node());
  for (const onnx::NodeProto &node : nodes)
    nodeNames.insert(node.name());
  for (auto [index, node] : llvm::enumerate(nodes)) {
    auto found = branches.find(static_cast<int>(index));
    if (found == branches.end()) {
      *graph.add_node() = std::move(node);
      continue;
    }
    onnx::GraphProto &branch = found->second;
    Renaming renaming;
    for (const auto &name : definedNames(branch))
      renaming[name.getKey()] = takeName(name.getKey().str(), taken);
    rename(branch, renaming);
    for (onnx::NodeProto &inner : *branch.mutable_node())
      if (!inner.name().empty())
        inner.set_name(takeName(inner.name(), nodeNames));
    graph.mutable_node()->MergeFrom(branch.node());
    graph.mutable_initializer()->MergeFrom(branch.initializer());
    for (auto [result, output] : llvm::zip(branch.output(), node.output())) {
      if (output.empty())
        continue;
      onnx::NodeProto *identity = graph.add_node();
      identity->set_op_type("Identity");
      identity->add_input(result.name());
      identity->add_output(output);
    }
  }
  return !branches.empty();
}

void dropOutputIdentities(onnx::GraphProto &graph) {
  llvm::StringSet<> outputs, renamable;
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.insert(output.name());
  Renaming renaming;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  nodes.Swap(graph.mutable_node());
  for (onnx::NodeProto &node : nodes) {
    if (qualifiedOpOf(node) == "Identity" && outputs.contains(node.output(0)) &&
        renamable.erase(node.input(0))) {
      renaming[node.input(0)] = node.output(0);
      continue;
    }
    for (const std::string &output : node.output())
      if (!outputs.contains(output))
        renamable.insert(output);
    *graph.add_node() = std::move(node);
  }
  // The output's own declaration holds for them now.
  eraseIf(*graph.mutable_value_info(), [&](auto &info) { return renaming.contains(info.name()); });
  rename(graph, renaming);
}

} // namespace glassine
