#include "compile/Compilation.h"
#include "interp/Interpreter.h"
#include "session/Engine.h"
#include "support/Error.h"
#include "support/Table.h"

#include <deque>

namespace glassine {
namespace {

/// An op, or the start or the end of a region, as a hook sees it.
class OpStep {
public:
  /// `values` are what the step writes.
  OpStep(std::string stepName, size_t index, Operation *op, mlir::ValueRange values, bool isInside)
      : index(index), name(std::move(stepName)) {
    for (NodeAttr node : nodesOf(op->getLoc()))
      nodes.push_back({node.getName().str(), node.getOp().str(), node.getModule().str(),
                       shortSource(node.getSource()).str()});
    for (auto [position, value] : llvm::enumerate(values)) {
      SmallVector<StringRef> names = namesOf(namedValueOf(value).getLoc());
      std::string internal = isFlow(op) ? internalNameOf(value) : "";
      if (!internal.empty())
        names.push_back(internal);
      for (StringRef tensor : names)
        tensors.push_back({tensor.str(), position, dtypeOf(value), shapeOf(value).size()});
    }
    for (Operation *outer = isInside ? op : op->getParentOp(); outer; outer = outer->getParentOp())
      if (auto loop = dyn_cast<LoopOp>(outer))
        counters.insert(counters.begin(), loop.getSymbols().front());
  }

  /// `written` is empty until the step has run, and `bindings` null if it is only listed.
  void show(ArrayRef<Tensor> written, const Bindings *bindings,
            function_ref<void(const glassine_step &)> visit) const {
    auto described = llvm::map_to_vector(nodes, [](const Node &node) {
      return glassine_node{node.name.c_str(), node.op.c_str(), node.module.c_str()};
    });
    auto sources = llvm::map_to_vector(nodes, [](const Node &node) { return node.source.c_str(); });
    std::deque<Extents> numbers;
    auto writes = llvm::map_to_vector(tensors, [&](const Written &tensor) {
      Tensor result = written.empty() ? Tensor() : written[tensor.position];
      Extents &shape =
          numbers.emplace_back(result ? Extents(result.shape()) : Extents(tensor.rank, 0));
      return glassine_view{tensor.name.c_str(),
                           static_cast<int32_t>(tensor.dtype),
                           tensor.rank,
                           shape.data(),
                           numbers.emplace_back(rowMajorStrides(shape)).data(),
                           result.data()};
    });
    Extents iterations = bindings ? (*bindings)(counters) : Extents(counters.size(), 0);
    visit({.index = index,
           .name = name.c_str(),
           .nodes = described.data(),
           .node_count = described.size(),
           .writes = writes.data(),
           .write_count = writes.size(),
           .op = described.empty() ? "" : described.front().op,
           .handicap = "interpreted",
           .iterations = iterations.data(),
           .loop_depth = iterations.size(),
           .sources = sources.data(),
           .approximation = ""});
  }

private:
  struct Node {
    std::string name, op, module, source;
  };
  struct Written {
    std::string name;
    size_t position;
    DType dtype;
    size_t rank;
  };

  size_t index;
  std::string name;
  std::vector<Node> nodes;
  std::vector<Written> tensors;
  Shape counters;
};

class InterpretedEngine : public Engine {
public:
  InterpretedEngine(const ModelSource &source, const Options &options, const Reporter &reporter)
      : compilation(options, reporter) {
    source.whileUnchanged([&] {
      compilation.import(source);
      compilation.lowerTo(options.code.optimize ? Stage::Optimized : Stage::Graph);
      compilation.detachFromFiles();
    });
    compilation.finish();
    compilation.allowThreads();
    graph = compilation.graph();
    ports.inputs = declareAll(graph.getInputs());
    ports.outputs = declareAll(graph.getOutputs());
    addSteps(*graph.getBody());
  }

  std::vector<Tensor> run(ArrayRef<Tensor> inputs, const StepHook &hook, const InPlace &) override {
    if (!hook && compilation.memoryLimit() == 0)
      return interpret(graph, inputs);
    auto report = [&](void *place, glassine_phase phase, ArrayRef<Tensor> written,
                      const Bindings &bindings) {
      if (auto found = stepAt.find(place); hook && found != stepAt.end())
        steps[found->second].show(written, &bindings,
                                  [&](const glassine_step &step) { hook(phase, step); });
    };
    // The step of an op with regions is its end, which has no work of its own.
    auto before = [&](Operation *op, const Bindings &bindings) {
      requireRoom(op, bindings);
      if (op->getNumRegions() == 0)
        report(op, GLASSINE_BEFORE, {}, bindings);
    };
    auto after = [&](Operation *op, ArrayRef<Tensor> results, const Bindings &bindings) {
      if (op->getNumRegions() != 0)
        report(op, GLASSINE_BEFORE, {}, bindings);
      report(op, GLASSINE_AFTER, results, bindings);
    };
    auto enter = [&](mlir::Block &block, ArrayRef<Tensor> arguments, const Bindings &bindings) {
      report(&block, GLASSINE_BEFORE, {}, bindings);
      report(&block, GLASSINE_AFTER, arguments, bindings);
    };
    if (!hook)
      return interpret(graph, inputs, {.before = before});
    return interpret(graph, inputs, {.before = before, .after = after, .enter = enter});
  }

  void listSteps(function_ref<void(const glassine_step &)> visit) const override {
    for (const OpStep &step : steps)
      step.show({}, nullptr, visit);
  }

private:
  /// The interpreter has no plan of its memory, so the limit holds for each op by itself.
  void requireRoom(Operation *op, const Bindings &bindings) const {
    if (compilation.memoryLimit() == 0 || op->getNumResults() != 1 || isFlow(op))
      return;
    auto bytesOf = [&](Value value) {
      return elementCount(bindings(shapeOf(value))) * byteWidth(dtypeOf(value));
    };
    int64_t result = bytesOf(op->getResult(0)), room = compilation.memoryLimit() - result;
    for (Value operand : op->getOperands())
      room -= room < 0 ? 0 : bytesOf(operand);
    if (room < 0)
      fail<RunError>("{0} needs more than the memory limit of {1}\n  its result alone is {2}",
                     describe(blamedNode(op->getLoc())), formatBytes(compilation.memoryLimit()),
                     formatBytes(result));
  }

  void addSteps(mlir::Block &block) {
    for (Operation &op : block) {
      for (mlir::Region &region : op.getRegions()) {
        stepAt[&region.front()] = steps.size();
        steps.emplace_back(stepNameAtStart(region.front()), steps.size(), &op,
                           region.getArguments(), /*isInside=*/true);
        addSteps(region.front());
      }
      if (!isFlow(&op) && (op.getNumResults() != 1 || isa<ConstantOp, ResultOp>(op)))
        continue;
      stepAt[&op] = steps.size();
      steps.emplace_back(isFlow(&op)
                             ? stepNameAtEnd(&op)
                             : format("k{0}_{1}", steps.size(), op.getName().stripDialect()),
                         steps.size(), &op, op.getResults(), /*isInside=*/false);
    }
  }

  static std::vector<Declaration> declareAll(mlir::ArrayAttr attributes) {
    std::vector<Declaration> declarations;
    for (PortAttr port : portsOf(attributes)) {
      std::vector<DeclaredDim> shape;
      for (const Dim &dim : port.getType().getShape())
        shape.push_back({dim.constant(), dim.isConstant() ? ""
                                         : dim.isSymbol() ? dim.asAtom()->name
                                                          : dim.str()});
      declarations.push_back(
          declare(port.getName(), port.getType().getDtype(), shape, port.getNotation()));
    }
    return declarations;
  }

  Compilation compilation;
  GraphOp graph;
  std::vector<OpStep> steps;
  /// The index into `steps` of each op and of each block.
  llvm::DenseMap<void *, size_t> stepAt;
};

} // namespace

std::unique_ptr<Engine> makeInterpretedEngine(const ModelSource &source, const Options &options,
                                              const Reporter &reporter) {
  Timings::Clock::time_point start = Timings::Clock::now();
  auto engine = std::make_unique<InterpretedEngine>(source, options, reporter);
  engine->startup.compileMs = Timings::millisecondsSince(start);
  return engine;
}

} // namespace glassine
