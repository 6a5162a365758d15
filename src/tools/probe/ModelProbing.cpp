#include "session/Engine.h"
#include "support/Error.h"
#include "support/Suggest.h"
#include "tools/observe/RunTensors.h"
#include "tools/probe/Probing.h"

namespace glassine {
namespace {

/// The earliest moments at which a node's tensors are shown.
struct Turn {
  Moment inputs, outputs;
};

/// When to show each node of the outline. A node that kernels run is shown just before them. A view
/// or a folded node waits for its first reader, so that neither it nor a weight is held for long.
std::vector<Turn> turnsOf(const SourceGraph &graph, const Engine &engine,
                          const RunTensors &tensors) {
  std::map<std::pair<std::string, std::string>, Turn> inKernels;
  engine.listSteps([&](const glassine_step &step) {
    Moment before = momentOf(step.index, GLASSINE_BEFORE);
    for (const glassine_node &node : ArrayRef(step.nodes, step.node_count))
      inKernels.try_emplace({node.name, node.op}, before, before).first->second.outputs = before;
  });

  ArrayRef<ModelNode> nodes = graph.outline().nodes;
  std::vector<Turn> turns(nodes.size());
  llvm::StringMap<Moment> firstRead;
  for (size_t index = nodes.size(); index-- > 0;) {
    const ModelNode &node = nodes[index];
    if (!tensors.timeline.has(graph.blockOf(node)))
      continue;
    std::optional<Moment> read;
    Moment ready = startOfRun;
    for (StringRef output : node.outputs) {
      ready = std::max(ready, tensors.readyAt(graph.valueOf(output)));
      if (auto found = firstRead.find(output); found != firstRead.end())
        read = std::min(read.value_or(found->second), found->second);
    }
    Turn &turn = turns[index];
    auto listed = inKernels.find({node.name, node.op});
    turn = listed != inKernels.end() ? listed->second
                                     : Turn{read.value_or(ready), read.value_or(ready)};
    // A node that was merged into several kernels is still due before its first reader.
    turn.outputs = std::min(turn.outputs, read.value_or(turn.outputs));
    turn.inputs = std::min(turn.inputs, turn.outputs);
    for (StringRef input : node.inputs) {
      Moment &first = firstRead.try_emplace(input, turn.inputs).first->second;
      first = std::min(first, turn.inputs);
    }
  }
  return turns;
}

class ModelProbing : public StepListener {
public:
  ModelProbing(const SourceGraph &graph, const Attempt &attempt, const Wanted &wanted,
               Receiver receive)
      : graph(graph), tensors(graph, attempt), receive(std::move(receive)) {
    const Outline &outline = graph.outline();
    Selection selection = select(outline, wanted.selectors);
    for (StringRef name : wanted.tensors) {
      if (!graph.valueOf(name))
        throw InputError(describeUnknownName("output or tensor", name, outline.tensorNames()));
      schedule(graph.valueOf(name).getParentBlock(), startOfRun, {.name = name});
      for (const auto &[twin, spelling] : outline.spellings)
        if (spelling == name)
          schedule(graph.valueOf(twin).getParentBlock(), startOfRun, {.name = twin});
    }
    for (StringRef name : selection.sources)
      schedule(graph.valueOf(name).getParentBlock(), startOfRun, {.name = name});

    std::vector<Turn> turns = turnsOf(graph, attempt.engine, tensors);
    for (const ModelNode *node : selection.nodes) {
      auto [inputs, outputs] = turns[node - outline.nodes.data()];
      for (StringRef name : node->inputs)
        outputs = std::max(outputs,
                           schedule(graph.blockOf(*node), inputs, {node, /*isInput=*/true, name}));
      for (StringRef name : node->outputs)
        schedule(graph.blockOf(*node), outputs, {node, /*isInput=*/false, name});
    }
  }

  void observe(const Observation &observation) override {
    tensors.observe(observation);
    for (Probe probe : due[observation.moment]) {
      probe.iterations = observation.iterations;
      RunTensors::Outcome outcome = tensors.take(graph.valueOf(probe.name));
      probe.tensor = outcome.tensor;
      probe.failure = outcome.failure;
      probe.name = graph.outline().spellingOf(probe.name);
      receive(probe);
    }
  }

private:
  /// Arranges to show the probe each time that `block` runs, and returns the moment at which it
  /// will be.
  Moment schedule(mlir::Block *block, Moment earliest, Probe probe) {
    Value value = graph.valueOf(probe.name);
    if (!tensors.isAvailable(value, block))
      return earliest;
    const ModelNode *maker = graph.makerOf(probe.name);
    probe.isRecomputed = !tensors.isStored(value) && maker && maker->op != "Constant";
    tensors.reserve(value, block);
    Moment moment = std::max(tensors.timeline.within(block, earliest), tensors.readyAt(value));
    due[moment].push_back(std::move(probe));
    return moment;
  }

  const SourceGraph &graph;
  RunTensors tensors;
  Receiver receive;
  /// The probes to show at each moment, in the order of their nodes.
  std::map<Moment, std::vector<Probe>> due;
};

} // namespace

std::unique_ptr<StepListener> probeModel(const SourceGraph &graph, const Attempt &attempt,
                                         const Wanted &wanted, Receiver receive) {
  return std::make_unique<ModelProbing>(graph, attempt, wanted, std::move(receive));
}

} // namespace glassine
