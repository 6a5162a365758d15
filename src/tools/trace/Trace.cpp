#include "tools/trace/Trace.h"

#include "codegen/trace/Instrument.h"
#include "compile/Compilation.h"
#include "compile/Compile.h"
#include "compile/InputChecks.h"
#include "formats/JsonOutput.h"
#include "import/model/Protos.h"
#include "interp/Bindings.h"
#include "session/Engine.h"
#include "support/Printable.h"
#include "support/TemporaryFolder.h"
#include "tools/observe/SourceGraph.h"
#include "tools/probe/Prober.h"
#include "tools/trace/Log.h"
#include "tools/trace/NodeModel.h"

namespace glassine {

using trace::Cell;
using trace::Frame;
using trace::Site;

namespace {
/// A model compiled with some of its launches instrumented, and the inputs to run it on.
class TracedModel {
public:
  /// `options` must be those of a variant that accepts the inputs.
  TracedModel(const Model &model, Options options, ArrayRef<NamedTensor> given,
              function_ref<bool(LaunchOp)> isChosen,
              std::optional<std::pair<StringRef, Extents>> element = std::nullopt) {
    Compilation compilation(options, Reporter());
    compilation.import(model);
    Bindings bindings;
    for (PortAttr port : portsOf(compilation.graph().getInputs())) {
      inputs.push_back(
          llvm::find_if(given, [&](auto &input) { return input.name == port.getName(); })->tensor);
      for (auto [dim, extent] : llvm::zip(port.getType().getShape(), inputs.back().shape()))
        if (dim.isSymbol())
          bindings.bind(dim, extent);
    }
    // Parts of tensors are named after the last pass that slices any, and before kernels are
    // planned.
    compilation.lowerTo(Stage::Optimized);
    compilation.run({passNamed("pad-inputs"), passNamed("share-heads")});
    parts = trace::nameParts(compilation.graph(), bindings);
    if (element)
      shown = trace::followView(compilation.graph(), bindings, element->first, element->second);
    // Kernels are not shared, since a shared kernel has only the tensor names of its first launch.
    compilation.lowerTo(Stage::Loops, {"pad-inputs", "share-heads", "share-kernels"});
    code = trace::instrument(
        compilation.module(), isChosen, [&](const Dim &dim) { return bindings.lookup(dim); },
        notify, this);
    TemporaryFolder folder;
    LibraryFiles files(folder.file("libtraced.so"));
    writeLibrary(compilation, files);
    // One thread keeps the statements in order, and changes no result.
    engine = NativeEngine::load(files.library, files.weights,
                                {.customOps = options.customOps, .threads = 1});
  }
  TracedModel(const TracedModel &) = delete;

  /// Returns no outputs if the run fails. `error` then has the cause.
  std::vector<Tensor> run(trace::Listener listen) {
    Frame state(code);
    frame = &state;
    listener = listen;
    std::vector<Tensor> outputs;
    try {
      outputs = engine->run(inputs);
    } catch (const RunError &failure) {
      error = failure.what();
    }
    if (thrown)
      std::rethrow_exception(std::exchange(thrown, nullptr));
    return outputs;
  }

  trace::Instrumentation code;
  std::vector<trace::Part> parts;
  /// Where the chosen element is stored, if its tensor is a view.
  std::optional<trace::Shown> shown;
  std::vector<Tensor> inputs;
  std::string error;

private:
  static void notify(void *user, int64_t number, const std::byte *block) noexcept {
    auto &self = *static_cast<TracedModel *>(user);
    if (!self.listener)
      return;
    try {
      self.frame->enter(self.code.sites[number], block);
      self.listener(self.code.sites[number], *self.frame);
    } catch (...) {
      self.thrown = std::current_exception();
      self.listener = nullptr;
    }
  }

  std::unique_ptr<Engine> engine;
  Frame *frame = nullptr;
  trace::Listener listener;
  std::exception_ptr thrown;
};
} // namespace

/// The one node that a selector means. If it matches several, as in the two branches of an If, only
/// those that run count.
static const ModelNode &onlyNode(const Outline &outline, const std::string &selector,
                                 const Session &session, ArrayRef<NamedTensor> inputs) {
  std::vector<const ModelNode *> nodes = select(outline, selector).nodes;
  if (nodes.size() > 1 && llvm::any_of(outline.nodes, [](auto &node) { return node.op == "If"; })) {
    std::set<int64_t> ran;
    probeRun(Observer(session), inputs, selector,
             {[&](const Probe &probe) { ran.insert(probe.node ? probe.node->position : -1); }});
    if (!ran.empty())
      std::erase_if(nodes, [&](const ModelNode *node) { return !ran.contains(node->position); });
  }
  if (nodes.size() == 1)
    return *nodes.front();
  if (nodes.empty())
    fail<InputError>("'{0}' is an input or an initializer, which no node computes", selector);
  fail<InputError>("'{0}' selects {1} nodes, but a trace is of one\n  they are: {2}", selector,
                   nodes.size(),
                   abbreviated(llvm::map_to_vector(nodes, [](auto *node) { return node->name; })));
}

/// The distinct tensors that the real run gives the node, even if that node or a later one fails.
/// In a loop, they are those of the last iteration.
static std::vector<NamedTensor> realOperands(const Session &session, ArrayRef<NamedTensor> inputs,
                                             const Outline &outline, const ModelNode &node) {
  std::map<std::string, Tensor> seen;
  auto keep = [&](const Probe &probe) {
    if (probe.isInput && probe.node->position == node.position && probe.tensor)
      seen[probe.name.str()] = probe.tensor.copy();
  };
  auto hasAll = [&] {
    return llvm::all_of(
        node.inputs, [&](StringRef name) { return seen.contains(outline.spellingOf(name).str()); });
  };
  try {
    probeRun(Observer(session), inputs, "tensor:" + node.outputs.front(), {keep});
  } catch (const RunError &) {
    if (!hasAll())
      throw;
  }
  if (!hasAll())
    fail<InputError>("node '{0}' ({1}) does not run with these inputs", node.name, node.op);
  std::vector<NamedTensor> operands;
  for (const std::string &name : node.inputs)
    if (auto found = seen.extract(outline.spellingOf(name).str()))
      operands.push_back({name, found.mapped()});
  return operands;
}

/// Whether the values of the model's inputs decide the shape of an output.
static bool hasOpenShapes(const Model &model, const Options &options) {
  Compilation compilation(options, Reporter());
  compilation.import(model);
  return llvm::any_of(portsOf(compilation.graph().getOutputs()), [](PortAttr port) {
    return !llvm::all_of(port.getType().getShape(), [](auto &dim) { return dim.isConstant(); });
  });
}

/// The node alone at `-O0`, on the tensors that the real run gives it.
static std::unique_ptr<TracedModel> traceAlone(const Model &whole, const ModelNode &node,
                                               std::vector<NamedTensor> operands,
                                               ArrayRef<std::string> outputs, StringRef cpu) {
  Model model = trace::modelOfNode(whole, node, operands, outputs);
  Options options{.code = {.optimize = false, .cpu = cpu.str()}};
  std::unique_ptr<TracedModel> traced;
  options.specialization.retry(ExampleRun(operands), [&] {
    // Arithmetic on a Reshape's shape or a Slice's bounds would bury the node's own statements.
    if (hasOpenShapes(model, options))
      for (const NamedTensor &operand : operands)
        if (operand.name != node.inputs.front() && operand.tensor.dtype() == DType::I64)
          options.specialization.bound[operand.name] = operand.tensor;
    traced = std::make_unique<TracedModel>(model, options, operands, [](LaunchOp) { return true; });
  });
  return traced;
}

static Cell cellIn(const trace::Instrumentation &code, size_t buffer, const trace::Filling &tensor,
                   ArrayRef<int64_t> at) {
  if (!llvm::equal(at, tensor.shape, [](int64_t i, int64_t n) { return 0 <= i && i < n; }))
    fail<InputError>("'{0}' has the shape [{1}], and so no element [{2}]", tensor.name,
                     llvm::iterator_range(tensor.shape), llvm::iterator_range(at));
  Cell cell{static_cast<int64_t>(buffer), 0};
  for (auto [index, stride] : llvm::zip(at, tensor.strides))
    cell.position += index * stride * byteWidth(code.buffers[buffer].dtype);
  return cell;
}

static bool isStored(const TracedModel &traced, StringRef tensor) {
  return llvm::any_of(traced.code.sites,
                      [&](const Site &site) { return site.target.access.tensor == tensor; });
}

/// The last element that is stored with those indices, in `tensor` if that is stored at all.
static std::optional<Cell> findStored(TracedModel &traced, StringRef tensor, ArrayRef<int64_t> at) {
  bool hasPlace = isStored(traced, tensor);
  std::optional<Cell> found;
  traced.run([&](const Site &site, const Frame &frame) {
    const trace::Access &access = site.target.access;
    if (!access.tensor || (hasPlace && access.tensor != tensor))
      return;
    for (int64_t lane = 0; lane < site.target.value.lanes; ++lane)
      if (frame.isActive(site.target, lane) && ArrayRef(frame.indicesOf(access, lane)) == at)
        if (Cell cell = frame.cellOf(site.target, lane); cell.buffer != Cell::scratch)
          found = cell;
  });
  return found;
}

/// The memory cell of that element of the tensor. If fusion left the tensor unstored, the cell of
/// the kernel's result at the same indices.
static std::optional<Cell> findElement(TracedModel &traced,
                                       const std::map<size_t, trace::Filling> &ports,
                                       StringRef tensor, ArrayRef<int64_t> at) {
  for (auto [number, buffer] : llvm::enumerate(traced.code.buffers)) {
    if (buffer.first && buffer.first->name == tensor)
      return cellIn(traced.code, number, *buffer.first, at);
    if (auto port = ports.find(number); port != ports.end() && port->second.name == tensor)
      return cellIn(traced.code, number, port->second, at);
  }
  return findStored(traced, tensor, at);
}

/// As `findElement`, for an output of `node` of which only a part may be computed.
static std::optional<Cell> findOutputElement(TracedModel &traced,
                                             const std::map<size_t, trace::Filling> &ports,
                                             const ModelNode &node, StringRef tensor,
                                             ArrayRef<int64_t> at) {
  if (traced.shown && !isStored(traced, tensor) && isStored(traced, traced.shown->storedAs)) {
    if (!traced.shown->indices)
      fail<InputError>("'{0}' is a view whose sizes only the run knows\n"
                       "  hint: trace it without --optimized, or without --at",
                       tensor);
    return findStored(traced, traced.shown->storedAs, *traced.shown->indices);
  }
  auto parts = llvm::reverse(traced.parts);
  auto part = llvm::find_if(parts, [&](const trace::Part &one) { return one.tensor == tensor; });
  // A rewrite may have merged the node into a later one, whose result then stands for it.
  if (part == parts.end() && !isStored(traced, tensor))
    part = llvm::find_if(parts, [&](const trace::Part &one) {
      return llvm::is_contained(one.nodes, node.position);
    });
  if (part == parts.end())
    return findElement(traced, ports, tensor, at);
  if (!part->isKnown)
    fail<InputError>("only a part of '{0}' is computed, and only the run knows which\n"
                     "  hint: trace it without --optimized, or with --disable-rewrite slice-early",
                     tensor);
  std::optional<Extents> own = part->ownIndices(at);
  if (!own)
    fail<InputError>("the optimised run computes only the part of '{0}' that starts at [{1}] and "
                     "has the shape [{2}], and so no element [{3}]\n"
                     "  hint: trace it without --optimized",
                     tensor, llvm::iterator_range(part->starts), llvm::iterator_range(part->shape),
                     llvm::iterator_range(at));
  return findStored(traced, part->storedAs, *own);
}

TraceResult traceNode(const Session &session, ArrayRef<NamedTensor> inputs,
                      const TraceRequest &request) {
  const ModelSource &source = session.source();
  Options options = session.optionsFor(inputs);
  options.watch = {};
  Outline outline = SourceGraph(source, options, Weights::InPlace).outline();
  const ModelNode &node = onlyNode(outline, request.node, session, inputs);
  if (findCustomOp(options.customOps, protoOf(node).domain(), node.op))
    fail<InputError>("node '{0}' ({1}) is a custom op, and so has no loops to trace", node.name,
                     node.op);
  Model model = source.load();
  // A selector that names one of the node's outputs asks for that alone.
  StringRef named = request.node;
  named.consume_front("tensor:");
  std::vector<std::string> wanted = node.outputs;
  if (llvm::is_contained(wanted, named))
    wanted = {named.str()};

  std::unique_ptr<TracedModel> traced;
  if (request.optimized) {
    std::vector<NamedTensor> checked;
    for (const auto &[name, tensor] : inputs)
      checked.push_back({name, checkInput(inputNamed(session.signature(), name), tensor)});
    // These change no bit, only where results lie, and each node keeps its own statements without.
    for (Rewrite rewrite : {Rewrite::MergeProducts, Rewrite::JoinInPlace})
      options.code.disabledRewrites.emplace(nameOf(rewrite));
    auto computesNode = [&](LaunchOp launch) {
      return llvm::any_of(nodesOf(launch.getLoc()),
                          [&](NodeAttr own) { return own.getPosition() == node.position; });
    };
    std::optional<std::pair<StringRef, Extents>> element;
    if (request.at)
      element.emplace(wanted.front(), *request.at);
    traced = std::make_unique<TracedModel>(model, options, checked, computesNode, element);
    if (traced->code.launches.empty())
      fail<InputError>("node '{0}' ({1}) runs in no kernel: it was folded, or is only a view\n"
                       "  hint: trace it without --optimized",
                       node.name, node.op);
  } else {
    traced = traceAlone(model, node, realOperands(session, inputs, outline, node), wanted,
                        options.code.cpu);
  }

  std::vector<Tensor> outputs = traced->run(nullptr);
  std::map<size_t, trace::Filling> ports;
  for (auto [number, buffer] : llvm::enumerate(traced->code.buffers)) {
    if (!buffer.input && (!buffer.output || outputs.empty()))
      continue;
    const Tensor &tensor = buffer.input ? traced->inputs[*buffer.input] : outputs[*buffer.output];
    Extents strides = rowMajorStrides(tensor.shape());
    ports[number] = {buffer.name,
                     {tensor.shape().begin(), tensor.shape().end()},
                     {strides.begin(), strides.end()}};
  }

  std::optional<trace::Selection> selection;
  if (request.at) {
    std::optional<Cell> cell = findOutputElement(*traced, ports, node, wanted.front(), *request.at);
    if (!cell)
      fail<InputError>("the kernels of node '{0}' ({1}) store no element [{2}]", node.name, node.op,
                       llvm::iterator_range(*request.at));
    selection = trace::sliceBackwards(traced->code, *cell,
                                      [&](trace::Listener listen) { traced->run(listen); });
  }
  TraceResult result{node.name, node.op};
  trace::Log log(traced->code, std::move(ports), traced->parts, std::move(selection), request.limit,
                 result);
  traced->run(log);
  result.error = traced->error;
  return result;
}

std::string toText(const TraceResult &trace) {
  if (trace.lines.empty())
    return format("no statement of node '{0}' ran: nothing had to be stored, or a routine of the "
                  "runtime did it\n",
                  printable(trace.node));
  std::string text;
  for (const TraceLine &line : trace.lines)
    text += std::string(2 * line.depth, ' ') + line.text + "\n";
  if (trace.truncated)
    text += format(
        "the log stops at its limit of {0} lines; raise --limit, or choose an element with --at\n",
        trace.lines.size());
  return text;
}

llvm::json::Value toJson(const TraceResult &trace) {
  auto describe = [](const TraceLine &line) {
    llvm::json::Object object{
        {"kind", line.kind}, {"depth", line.depth}, {"text", jsonText(line.text)}};
    if (const auto &store = line.store) {
      object["tensor"] = jsonText(store->tensor);
      object["index"] = llvm::json::Array(store->indices);
      object["dtype"] = nameOf(store->after.dtype());
      object["before"] = store->before ? jsonElement(store->before, 0) : nullptr;
      object["after"] = jsonElement(store->after, 0);
      object["expression"] = jsonText(store->expression);
    }
    return object;
  };
  return llvm::json::Object{{"node", jsonText(trace.node)},
                            {"op", jsonText(trace.op)},
                            {"lines", jsonArray(trace.lines, describe)},
                            {"truncated", trace.truncated},
                            {"error", textOrNull(trace.error)}};
}

} // namespace glassine
