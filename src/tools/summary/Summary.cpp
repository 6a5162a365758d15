#include "tools/summary/Summary.h"

#include "codegen/WeightsFile.h"
#include "compile/Compilation.h"
#include "compile/InputAnalysis.h"
#include "compile/InputChecks.h"
#include "import/model/Protos.h"
#include "interp/Bindings.h"
#include "ir/ops/Work.h"
#include "runtime/memory/Placement.h"
#include "support/Error.h"

#include <numeric>

namespace glassine {

/// Counts the nodes that still cost something, under the op that they have become.
static std::map<std::string, int64_t> countRemainingOps(GraphOp graph) {
  llvm::MapVector<NodeAttr, StringRef> remaining;
  for (Operation *op : opsIn(graph)) {
    if (op->getNumResults() != 1 || isa<ConstantOp>(op) || nodesOf(op->getLoc()).empty())
      continue;
    NodeAttr node = blamedNode(op->getLoc());
    StringRef &name = remaining.try_emplace(node, node.getOp()).first->second;
    if (onnxOpOf(op) != node.getOp())
      name = onnxOpOf(op);
  }
  std::map<std::string, int64_t> counts;
  for (StringRef name : llvm::make_second_range(remaining))
    ++counts[name.str()];
  return counts;
}

/// The file's declaration of an output is only a hint.
static void inferOutputs(GraphOp graph, std::vector<Declaration> &outputs) {
  for (auto [output, port] : llvm::zip(outputs, portsOf(graph.getOutputs()))) {
    output.dtype = port.getType().getDtype();
    if (!port.getNotation().empty())
      output.onnxType = port.getNotation();
    output.shape.emplace();
    for (const Dim &dim : port.getType().getShape())
      output.shape->push_back({dim.constant(), dim.isConstant() ? ""
                                               : dim.isSymbol() ? dim.asAtom()->name
                                                                : dim.str()});
  }
}

static Bindings assumeDims(GraphOp graph, const std::map<std::string, Extents> &inputShapes,
                           std::map<std::string, int64_t> &assumed) {
  InputHints hints = analyzeInputs(graph, inputShapes);
  Bindings bindings;
  for (PortAttr port : portsOf(graph.getInputs())) {
    for (auto [dim, extent] :
         llvm::zip(port.getType().getShape(), hints.at(port.getName().str()).shape)) {
      if (dim.isSymbol()) {
        bindings.bind(dim, extent);
        assumed[dim.asAtom()->name] = extent;
      }
    }
  }
  return bindings;
}

static Summary::Amount amountOf(const Dim &dim, const Bindings &bindings) {
  return {bindings.lookup(dim).value_or(0), dim.isConstant() ? "" : dim.str()};
}

static void describeKernels(mlir::ModuleOp module, const Bindings &bindings, Summary &summary) {
  mlir::SymbolTable kernels(module);
  Dim total;
  for (Operation *step : llvm::filter_to_vector(opsIn(graphOf(module)), isNumbered)) {
    auto launch = dyn_cast<LaunchOp>(step);
    Dim operations = launch ? workOf(kernels.lookup<KernelOp>(launch.getKernel())).operations : 0;
    total += operations;
    Summary::Kernel &kernel =
        summary.kernels.emplace_back(step->getAttrOfType<mlir::StringAttr>("name").str());
    kernel.operations = bindings.lookup(operations);
    summary.operations.value += kernel.operations.value_or(0);
    for (NodeAttr node : nodesOf(step->getLoc()))
      kernel.nodes.push_back(node.getName().str());
  }
  summary.operations.formula = amountOf(total, bindings).formula;
}

static void describeMemory(GraphOp graph, const Bindings &bindings, Summary &summary) {
  summary.weightsBytes = static_cast<int64_t>(WeightsLayout(graph).bytes);
  llvm::DenseMap<Value, std::vector<std::string>> tenants;
  for (LaunchOp launch : opsIn<LaunchOp>(graph)) {
    llvm::SmallDenseSet<unsigned> written;
    for (auto tensor : launch.getWrites().getAsRange<PlacedAttr>())
      if (written.insert(tensor.getOperand()).second)
        tenants[launch.getBuffers()[tensor.getOperand()]].push_back(tensor.getName().str());
  }
  llvm::DenseMap<Value, std::vector<int64_t>> users;
  for (auto [number, step] : llvm::enumerate(llvm::filter_to_vector(opsIn(graph), isNumbered)))
    for (Value buffer : llvm::SetVector<Value>(llvm::from_range, step->getOperands()))
      users[buffer].push_back(static_cast<int64_t>(number));

  std::vector<runtime::Lifetime> lifetimes;
  // How the sum of live buffers changes at each kernel.
  std::vector<int64_t> changes(summary.kernels.size() + 1);
  for (AllocOp alloc : opsIn<AllocOp>(graph)) {
    if (llvm::any_of(alloc->getUsers(), llvm::IsaPred<ReturnOp>))
      continue;
    Dim bytes = alloc.getCount() * byteWidth(alloc.getType().getDtype());
    Summary::Buffer buffer{
        alloc.getName().str(),     tenants.lookup(alloc),    0,
        amountOf(bytes, bindings), alloc.getLive()->front(), alloc.getLive()->back(),
        users.lookup(alloc)};
    std::erase(buffer.later, buffer.name);
    if (!bindings.lookup(bytes) || isPassedOn(alloc)) {
      summary.heapBuffers.push_back(std::move(buffer));
      continue;
    }
    // Refuses a size that is negative or absurd.
    elementCount(buffer.bytes.value);
    lifetimes.emplace_back(buffer.bytes.value, buffer.first, buffer.last);
    changes[buffer.first] += buffer.bytes.value;
    changes[buffer.last + 1] -= buffer.bytes.value;
    summary.buffers.push_back(std::move(buffer));
  }

  runtime::Placement placement = runtime::placeBuffers(lifetimes);
  summary.arenaBytes = placement.arenaBytes;
  for (auto [buffer, offset] : llvm::zip(summary.buffers, placement.offsets))
    buffer.offset = offset;
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  auto peak = llvm::max_element(changes);
  summary.lowerBoundBytes = *peak;
  summary.peakKernel = peak - changes.begin();
}

Summary summarize(const Model &model, Options options, bool withIR, const Reporter &reporter,
                  const std::map<std::string, Extents> &inputShapes) {
  Signature signature = applyShapeOptions(model.signature(), options);
  Summary summary{.inputs = signature.inputs, .outputs = signature.outputs};
  forEachGraph(model.proto().graph(), [&](const onnx::GraphProto &graph) {
    for (const onnx::NodeProto &node : graph.node())
      ++summary.opCounts[qualifiedOpOf(node)];
  });

  Compilation compilation(options, reporter);
  try {
    compilation.import(model);
  } catch (const ModelError &refusal) {
    summary.unsupported = refusal.what();
    return summary;
  }
  inferOutputs(compilation.graph(), summary.outputs);
  Bindings bindings = assumeDims(compilation.graph(), inputShapes, summary.assumedDims);
  compilation.lowerTo(Stage::Optimized);
  summary.optimizedOpCounts = countRemainingOps(compilation.graph());
  compilation.lowerTo(Stage::Kernels);
  describeKernels(compilation.module(), bindings, summary);
  describeMemory(compilation.graph(), bindings, summary);
  if (withIR)
    summary.ir = compilation.print();
  compilation.finish();
  return summary;
}

} // namespace glassine
