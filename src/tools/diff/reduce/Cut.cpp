#include "tools/diff/reduce/Cut.h"

#include "formats/Proto.h"
#include "formats/TensorFiles.h"
#include "import/model/ModelWriter.h"
#include "import/model/Protos.h"
#include "interp/Bindings.h"
#include "interp/ConstantReader.h"
#include "interp/Elementwise.h"
#include "support/FileLedger.h"
#include "support/TemporaryFolder.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FileSystem.h"

namespace glassine {

namespace fs = llvm::sys::fs;

constexpr const char *reproducerName = "reproducer";

/// Each try compiles and runs a model, so the search ends here, however far it has got.
constexpr int maxTries = 200;
/// Before this version, every initializer had to be an input too.
constexpr int64_t leastIRVersion = 4;

Nodes nodesBehind(const SourceGraph &graph, ArrayRef<std::string> tensors,
                  function_ref<bool(StringRef)> known, bool leavesRegions) {
  llvm::SetVector<const ModelNode *> nodes;
  for (StringRef tensor : tensors)
    if (const ModelNode *maker = graph.makerOf(tensor))
      nodes.insert(maker);
  for (size_t next = 0; next < nodes.size(); ++next)
    for (StringRef name : tensorsReadBy(*nodes[next]))
      if (const ModelNode *maker = graph.makerOf(name);
          maker && maker->op != "Constant" && !known(name) &&
          (leavesRegions || graph.blockOf(*maker) == graph.blockOf(*nodes[next])))
        nodes.insert(maker);
  Nodes sorted(nodes.begin(), nodes.end());
  llvm::sort(sorted);
  return sorted;
}

Nodes kernelBehind(const ObservedRun &run, ArrayRef<std::string> tensors) {
  return nodesBehind(run.graph(), tensors,
                     [&](StringRef name) { return run.stores(run.graph().valueOf(name)); });
}

Cutter::Cutter(const ObservedRun &run, Extents iterations,
               const llvm::DenseMap<Value, Tensor> &known)
    : run(run), session(run.session()), model(session.source().load()),
      iterations(std::move(iterations)) {
  for (const auto &[value, tensor] : known)
    if (tensor)
      tensors[value] = isReference(tensor.dtype()) ? tensor : castElements(tensor, dtypeOf(value));
}

void Cutter::fetch(ArrayRef<std::string> names) const {
  std::vector<Value> missing;
  for (const std::string &name : names) {
    Value value = run.graph().valueOf(name);
    if (!value || !tensors.try_emplace(value).second)
      continue;
    if (std::optional<Constant> constant = Constant::of(value))
      tensors[value] = evaluate(*constant);
    else
      missing.push_back(value);
  }
  run.stream(missing, [&](Value value, ArrayRef<int64_t> at, const Tensor &tensor) {
    if (!tensors[value] && isWithin(at, iterations))
      tensors[value] = tensor;
  });
}

/// Dims that vary stay symbolic, since the code for them differs.
static void declare(onnx::ValueInfoProto &info, StringRef name, Value value,
                    const Tensor &example) {
  info.set_name(name.str());
  if (isList(dtypeOf(value))) {
    if (example && example.dtype() == DType::Sequence && !example.items().empty())
      info.mutable_type()
          ->mutable_sequence_type()
          ->mutable_elem_type()
          ->mutable_tensor_type()
          ->set_elem_type(static_cast<int>(example.items().front().dtype()));
    return;
  }
  auto &type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(dtypeOf(value)));
  onnx::TensorShapeProto &shape = *type.mutable_shape();
  for (const Dim &dim : shapeOf(value)) {
    if (dim.isConstant())
      shape.add_dim()->set_dim_value(Bindings()(dim));
    else
      shape.add_dim()->set_dim_param(format("{0}", dim));
  }
}

CutModel Cutter::write(const Nodes &nodes, StringRef path, const CutPorts &ports) const {
  const SourceGraph &source = run.graph();
  onnx::ModelProto proto;
  proto.set_ir_version(std::max(model.proto().ir_version(), leastIRVersion));
  proto.set_producer_name("glassine");
  *proto.mutable_opset_import() = model.proto().opset_import();
  onnx::GraphProto &graph = *proto.mutable_graph();
  graph.set_name(reproducerName);

  std::vector<std::string> needed = ports.inputs, outputs = ports.outputs;
  llvm::StringSet<> defined(llvm::from_range, needed), read;
  for (const ModelNode *node : nodes) {
    for (const std::string &name : tensorsReadBy(*node)) {
      read.insert(name);
      if (defined.insert(name).second)
        needed.push_back(name);
    }
    onnx::NodeProto &copy = *graph.add_node() = protoOf(*node);
    // One result of a node may be cut at while another is still needed.
    for (std::string &name : *copy.mutable_output())
      if (llvm::is_contained(ports.inputs, name))
        name += ".unused";
    defined.insert_range(node->outputs);
  }
  for (const Declaration &port : session.signature().outputs)
    read.erase(port.name);
  if (outputs.empty())
    for (const ModelNode *node : nodes)
      llvm::copy_if(node->outputs, std::back_inserter(outputs),
                    [&](StringRef name) { return source.valueOf(name) && !read.contains(name); });

  // Only an example tells the type of a list's items.
  std::vector<std::string> fetched = needed;
  llvm::copy_if(outputs, std::back_inserter(fetched),
                [&](StringRef name) { return isList(dtypeOf(source.valueOf(name))); });
  fetch(fetched);

  CutModel cut{path.str()};
  for (auto [number, name] : llvm::enumerate(needed)) {
    Value value = source.valueOf(name);
    Tensor tensor = tensors.lookup(value);
    if (!tensor)
      fail<MissingTensor>("the run has no value of '{0}'", name);
    // Shapes become initializers too, since the compiler knows them as it knows constants.
    if (number >= ports.inputs.size() && !isList(tensor.dtype()) &&
        (source.isConstant(value) || value.getDefiningOp<DimsOp>())) {
      *graph.add_initializer() = toProto({name, tensor});
    } else {
      declare(*graph.add_input(), name, value, tensor);
      cut.inputs.push_back({name, tensor});
    }
  }
  for (const std::string &name : outputs)
    declare(*graph.add_output(), name, source.valueOf(name), tensors.lookup(source.valueOf(name)));

  if (ports.hasFileNames) {
    auto respell = [&](std::string &name) { name = source.outline().spellingOf(name).str(); };
    for (onnx::NodeProto &node : *graph.mutable_node())
      for (auto *names : {node.mutable_input(), node.mutable_output()})
        llvm::for_each(*names, respell);
    for (auto *infos : {graph.mutable_input(), graph.mutable_output()})
      for (onnx::ValueInfoProto &info : *infos)
        respell(*info.mutable_name());
    for (NamedTensor &input : cut.inputs)
      respell(input.name);
  }

  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<GlDialect>();
  writeModel(proto, {}, model, &context, path, /*prefersExternal=*/false);
  return cut;
}

Session Cutter::open(const CutModel &cut, function_ref<void(Options &)> adjust) const {
  const Options &whole = session.options();
  Options options{.code = whole.code,
                  .customOps = whole.customOps,
                  .backend = whole.backend,
                  .threads = whole.threads,
                  .cache = false};
  if (adjust)
    adjust(options);
  return Session::fromPath(cut.path, options, {});
}

Nodes Cutter::shrink(ArrayRef<Nodes> starts, function_ref<bool(const CutModel &)> shows) const {
  TemporaryFolder folder;
  int tries = 0;
  auto works = [&](const Nodes &nodes) {
    try {
      return !nodes.empty() && ++tries <= maxTries && shows(write(nodes, folder.file("cut.onnx")));
    } catch (const Error &) {
      return false;
    }
  };
  std::vector<std::string> outputs;
  for (const Declaration &port : session.signature().outputs)
    outputs.push_back(port.name);
  std::vector<Nodes> all = starts;
  all.push_back(nodesBehind(run.graph(), outputs, [](StringRef) { return false; }));
  auto start = llvm::find_if(all, works);
  if (start == all.end())
    return {};

  // Delta debugging, from the end, so that what remains is where the finding first shows.
  Nodes nodes = *start;
  for (auto chunk = std::ssize(nodes) / 2; chunk > 0;) {
    size_t before = nodes.size();
    for (auto end = std::ssize(nodes); end > 0; end -= chunk) {
      Nodes fewer = nodes;
      fewer.erase(fewer.begin() + std::max<int64_t>(end - chunk, 0), fewer.begin() + end);
      if (works(fewer))
        nodes = std::move(fewer);
    }
    if (chunk > 1 || nodes.size() == before)
      chunk /= 2;
  }
  return nodes;
}

CutModel Cutter::save(const Nodes &nodes, StringRef folder, const CutPorts &ports,
                      ArrayRef<NamedTensor> expected) const {
  std::string path = format("{0}/model.onnx", folder), data = format("{0}/test_data_set_0", folder);
  std::error_code missing;
  for (fs::directory_iterator older(data, missing), end; older != end; older.increment(missing))
    FileLedger::checkWritable(older->path());
  for (const std::string &file : {path, externalDataPath(path)})
    FileLedger::checkWritable(file);
  // The user names only the folder, and may keep a model of their own there.
  if (FileLedger apart;
      fs::exists(path) && Model::load(path).metadata().graphName != reproducerName)
    fail<Error>("cannot write '{0}': it is a model, and not an older reproducer", path);
  if (std::error_code code = fs::create_directories(data))
    fail<Error>("cannot make the folder '{0}': {1}", data, code.message());
  // Nothing of an older reproducer goes until all of this one is written.
  TemporaryFolder staging(folder);
  CutModel cut = write(nodes, staging.file("model.onnx"), ports);

  std::vector<NamedTensor> outputs = expected;
  if (outputs.empty()) {
    try {
      Session interpreter = open(cut, [](Options &options) {
        options.code.optimize = false;
        options.backend = Backend::Interpreter;
      });
      std::vector<Tensor> results = interpreter.run(cut.inputs);
      for (auto [port, tensor] : llvm::zip(interpreter.signature().outputs, results))
        outputs.push_back({port.name, tensor});
    } catch (const Error &error) {
      // The failure is what the reproducer is for, so it has no expected outputs.
      cut.failure = error.what();
    }
  }

  std::pair<StringRef, ArrayRef<NamedTensor>> sides[] = {{"input", cut.inputs},
                                                         {"output", outputs}};
  auto fileOf = [](StringRef side, size_t index) { return format("{0}_{1}.pb", side, index); };
  for (auto [side, tensors] : sides)
    for (auto [index, tensor] : llvm::enumerate(tensors))
      writeTensorFile(staging.file(fileOf(side, index)), tensor);
  for (auto [side, tensors] : sides) {
    for (size_t index = 0; index < tensors.size(); ++index)
      moveFile(staging.file(fileOf(side, index)), data + "/" + fileOf(side, index));
    for (size_t index = tensors.size(); !fs::remove(data + "/" + fileOf(side, index), false);)
      ++index;
  }
  if (fs::exists(externalDataPath(cut.path)))
    moveFile(externalDataPath(cut.path), externalDataPath(path));
  moveFile(cut.path, path);
  return {path, cut.inputs, cut.failure};
}

bool Cutter::saveReproducer(const Nodes &nodes, StringRef folder, const Reporter &reporter,
                            const NamedTensor *expected) const try {
  if (expected)
    save(nodes, folder, {.outputs = {expected->name}}, *expected);
  else
    save(nodes, folder, {});
  return true;
} catch (const Error &error) {
  reporter.warn(format("no reproducer was written: {0}", error.what()));
  return false;
}

} // namespace glassine
