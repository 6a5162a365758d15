#include "transform/simplify/Simplify.h"

#include "compile/InputChecks.h"
#include "import/SupportedOps.h"
#include "import/model/ModelWriter.h"
#include "import/model/NodeOrder.h"
#include "import/model/Protos.h"
#include "import/model/Splicing.h"
#include "interp/ConstantReader.h"
#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/TemporaryFolder.h"
#include "transform/simplify/Findings.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

/// A smaller constant keeps its own name even if it repeats another.
constexpr int64_t minSharedBytes = 1024;

static int64_t bytesOf(const Constant &constant) {
  return constant.size() * byteWidth(constant.dtype());
}

namespace {
/// Walks back from the outputs, and keeps only the nodes that make something needed and unknown.
class GraphEditor {
public:
  GraphEditor(onnx::GraphProto &graph, const Findings &findings, MLIRContext *context,
              int64_t growthLimit)
      : graph(graph), findings(findings), context(context), growthLimit(growthLimit),
        taken(definedNames(graph)) {
    for (const onnx::NodeProto &node : graph.node())
      for (const std::string &output : node.output())
        makers[output] = &node;
  }

  /// Returns the elements of the initializers that it has added.
  llvm::StringMap<Constant> edit() && {
    for (const onnx::ValueInfoProto &output : graph.output())
      needed.insert(output.name());
    std::vector<onnx::NodeProto> kept;
    std::vector<int> order = executionOrder(graph);
    for (int index : llvm::reverse(order)) {
      const onnx::NodeProto &node = graph.node(index);
      // A custom op may do more than make its outputs.
      if (isComputed(node) || needsCustomOps(node))
        kept.push_back(rewritten(node));
      else
        for (const std::string &output : node.output())
          if (needed.contains(output))
            add(output, findings.constants.at(output));
    }
    graph.mutable_node()->Assign(kept.rbegin(), kept.rend());

    for (const onnx::ValueInfoProto &input : graph.input())
      needed.insert(input.name());
    eraseIf(*graph.mutable_initializer(), [&](auto &t) { return !needed.contains(t.name()); });
    eraseIf(*graph.mutable_value_info(), [&](auto &v) { return !needed.contains(v.name()); });
    eraseIf(*graph.mutable_quantization_annotation(),
            [&](auto &note) { return !needed.contains(note.tensor_name()); });
    return std::move(fresh);
  }

  /// Gives the graph an initializer of that name.
  void add(StringRef name, const Constant &constant) {
    graph.add_initializer()->set_name(name.str());
    fresh.try_emplace(name, constant);
  }

private:
  /// ONNX has no views, so a broadcast that the compiler stores small would be written whole.
  bool isLargeBroadcast(StringRef name) const {
    auto found = findings.constants.find(name);
    return found != findings.constants.end() && makers.contains(name) &&
           qualifiedOpOf(*makers.at(name)) != "Constant" &&
           bytesOf(found->second) - bytesOf(found->second.withoutBroadcast()) > growthLimit;
  }

  bool isComputed(const onnx::NodeProto &node) const {
    return llvm::any_of(node.output(), [&](StringRef output) {
      return needed.contains(output) &&
             (!findings.constants.contains(output) || isLargeBroadcast(output));
    });
  }

  std::string addNew(const std::string &wanted, const Constant &constant) {
    std::string name = takeName(wanted, taken);
    add(name, constant);
    return name;
  }

  /// The tensor to read in place of `name`.
  std::string original(const std::string &name) const {
    auto first = findings.originals.find(name);
    if (first == findings.originals.end() || !makers.contains(name))
      return name;
    auto constant = findings.constants.find(name);
    bool isSmall =
        constant != findings.constants.end() && bytesOf(constant->second) < minSharedBytes;
    return isSmall ? name : first->second;
  }

  onnx::NodeProto rewritten(const onnx::NodeProto &given) {
    onnx::NodeProto node = given;
    const std::string &output = given.output(0);
    if (auto shape = findings.reshapes.find(output); shape != findings.reshapes.end()) {
      Tensor values = Tensor::of<int64_t>(std::ssize(shape->second), shape->second);
      node.set_input(1, addNew(output + "_shape", Constant::of(context, values)));
      // Reshape's only attribute is 'allowzero', under which a 0 would not copy the input's dim.
      node.clear_attribute();
    }
    if (auto folded = findings.convolutions.find(output); folded != findings.convolutions.end()) {
      const onnx::NodeProto *conv = makers.lookup(original(given.input(0)));
      if (conv && qualifiedOpOf(*conv) == "Conv" && !isLargeBroadcast(conv->input(1))) {
        node = *conv;
        node.mutable_input()->DeleteSubrange(1, node.input_size() - 1);
        node.add_input(addNew(output + "_weight", folded->second.weights));
        node.add_input(addNew(output + "_bias", folded->second.bias));
        node.set_output(0, output);
      }
    }
    for (std::string &input : *node.mutable_input())
      input = original(input);
    for (StringRef name : namesRead(node))
      if (!name.empty())
        needed.insert(name);
    return node;
  }

  onnx::GraphProto &graph;
  const Findings &findings;
  MLIRContext *context;
  int64_t growthLimit;
  llvm::StringMap<const onnx::NodeProto *> makers;
  llvm::StringSet<> taken, needed;
  llvm::StringMap<Constant> fresh;
};
} // namespace

/// Writes into declarations the dims that the shape options have fixed.
static void fixDims(google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> &declared,
                    mlir::ArrayAttr ports) {
  llvm::StringMap<TensorType> types;
  for (PortAttr port : portsOf(ports))
    types[port.getName()] = port.getType();
  for (onnx::ValueInfoProto &info : declared) {
    TensorType type = types.lookup(info.name());
    if (!type || !info.type().has_tensor_type())
      continue;
    auto &dims = *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    while (dims.size() < type.getRank())
      dims.Add();
    for (auto [declaredDim, dim] : llvm::zip(dims, type.getShape()))
      if (dim.isConstant())
        declaredDim.set_dim_value(dim.constantTerm());
  }
}

static ModelSize measure(const onnx::GraphProto &graph, int64_t bytes,
                         ArrayRef<std::string> files) {
  ModelSize size{.initializers = graph.initializer_size(), .bytes = bytes};
  for (const onnx::NodeProto &node : graph.node())
    ++size.opCounts[node.op_type()];
  for (const std::string &file : files)
    if (uint64_t more = 0; !llvm::sys::fs::file_size(file, more))
      size.bytes += static_cast<int64_t>(more);
  return size;
}

SimplifyResult simplifyModel(const ModelSource &source, StringRef path, Options options,
                             const Reporter &reporter) {
  if (path.ends_with_insensitive(".onnxtxt"))
    fail<Error>("cannot write '{0}': the text syntax cannot hold all of a model\n"
                "  hint: name an .onnx file",
                path);
  for (const std::string &file : {path.str(), externalDataPath(path)})
    FileLedger::checkWritable(file);
  Signature signature = applyShapeOptions(source.signature(), options);
  // A default that the caller may override is no constant.
  for (const Declaration &input : signature.overridable)
    options.specialization.keptInputs.insert(input.name);
  Model model = source.load();
  Compilation compilation(options, reporter);
  Findings findings(compilation, model);
  MLIRContext *context = compilation.module().getContext();

  onnx::ModelProto proto = model.proto();
  onnx::GraphProto &graph = *proto.mutable_graph();
  // Until IR version 4, every initializer had to be listed as an input too.
  proto.set_ir_version(std::max<int64_t>(proto.ir_version(), 4));
  llvm::StringSet<> inputs;
  for (PortAttr port : portsOf(compilation.graph().getInputs()))
    inputs.insert(port.getName());
  eraseIf(*graph.mutable_input(), [&](auto &input) { return !inputs.contains(input.name()); });
  eraseIf(*graph.mutable_initializer(),
          [&](auto &t) { return options.specialization.bound.contains(t.name()); });
  if (!options.specialization.dims.empty() || !options.specialization.shapes.empty()) {
    fixDims(*graph.mutable_input(), compilation.graph().getInputs());
    fixDims(*graph.mutable_output(), compilation.graph().getOutputs());
  }

  GraphEditor editor(graph, findings, context, options.code.foldGrowthLimit);
  for (const auto &[name, tensor] : options.specialization.bound)
    editor.add(name, Constant::of(context, tensor, name));
  llvm::StringMap<Constant> fresh = std::move(editor).edit();

  SimplifyResult result;
  result.before =
      measure(model.proto().graph(), std::ssize(model.file().bytes), model.externalFiles());
  auto conditionOf = [&](StringRef name) -> std::optional<bool> {
    auto found = findings.constants.find(name);
    if (found == findings.constants.end())
      return std::nullopt;
    return evaluate(found->second).bytes().front() != 0;
  };
  if (inlineBranches(graph, conditionOf)) {
    // The findings do not reach into branches, so inlined nodes need another round. The first round
    // has already given its warnings.
    StringRef parent = llvm::sys::path::parent_path(path);
    TemporaryFolder folder(parent.empty() ? "." : parent);
    std::string inlined = folder.file("inlined.onnx");
    writeModel(proto, fresh, model, context, inlined, !model.externalFiles().empty());
    options.specialization.dims.clear();
    options.specialization.shapes.clear();
    options.specialization.bound.clear();
    SimplifyResult last = simplifyModel(ModelSource::fromPath(inlined), path, options, Reporter());
    last.before = result.before;
    return last;
  }
  dropOutputIdentities(graph);
  result.externalData =
      writeModel(proto, fresh, model, context, path, !model.externalFiles().empty());
  result.after = measure(graph, static_cast<int64_t>(proto.ByteSizeLong()), result.externalData);
  return result;
}

} // namespace glassine
