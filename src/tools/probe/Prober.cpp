#include "tools/probe/Prober.h"

#include "support/Error.h"
#include "tools/observe/SourceGraph.h"
#include "tools/probe/Probing.h"

namespace glassine {

static bool hasGuesses(const SourceGraph &graph) {
  bool found = false;
  forEachOpIn(graph.body(), [&](Operation *op) {
    auto guard = dyn_cast<GuardOp>(op);
    found |= guard && guard.getGuess().has_value();
  });
  return found;
}

/// Runs the model while `receive` gets what is wanted.
static std::vector<Tensor> runProbed(const Observer &observer, ArrayRef<NamedTensor> inputs,
                                     const Wanted &wanted, const Receiver &receive,
                                     const decltype(ProbeListener::running) &running = {}) {
  std::shared_ptr<const SourceGraph> graph;
  std::unique_ptr<StepListener> listener;
  std::exception_ptr unknownName;
  auto listen = [&](const Attempt &attempt) -> StepListener & {
    listener.reset();
    unknownName = nullptr;
    if (observer.session.isLibrary())
      return *(listener = probeLibrary(attempt, wanted, receive));
    graph = observer.graphFor(attempt.variant, attempt.options);
    try {
      listener = probeModel(*graph, attempt, wanted, receive);
    } catch (const InputError &) {
      // The name may be in a branch that this variant left out, and that the run turns out to take.
      if (!hasGuesses(*graph))
        throw;
      unknownName = std::current_exception();
      listener = probeModel(*graph, attempt, {}, receive);
    }
    return *listener;
  };
  std::vector<Tensor> outputs = observer.run(inputs, listen, running);
  if (unknownName)
    std::rethrow_exception(unknownName);
  return outputs;
}

std::vector<Tensor> probeRun(const Observer &observer, ArrayRef<NamedTensor> inputs,
                             ArrayRef<std::string> selectors, const ProbeListener &listener) {
  // A guard on data may fail part-way through a run, and the next variant then starts again. Each
  // tensor is still shown only once.
  std::set<std::tuple<int64_t, bool, std::string>> shown;
  Receiver receiveOnce = [&](const Probe &probe) {
    if (shown.emplace(probe.node ? probe.node->position : -1, probe.isInput, probe.key()).second)
      listener.receive(probe);
  };
  return runProbed(observer, inputs, {.selectors = selectors}, receiveOnce, listener.running);
}

std::vector<Tensor> streamTensors(const Observer &observer, ArrayRef<NamedTensor> inputs,
                                  ArrayRef<std::string> names,
                                  function_ref<void(StringRef, const Tensor &)> receive) {
  return runProbed(observer, inputs, {.tensors = names}, [&](const Probe &probe) {
    if (!probe.tensor)
      throw RunError(probe.failure.str());
    receive(probe.name, probe.tensor);
  });
}

std::vector<Tensor> fetchTensors(const Observer &observer, ArrayRef<NamedTensor> inputs,
                                 ArrayRef<std::string> names) {
  ArrayRef<Declaration> ports = observer.session.signature().outputs;
  auto isOutput = [&](StringRef name) {
    return llvm::any_of(ports, [&](const Declaration &port) { return port.name == name; });
  };
  if (llvm::all_of(names, isOutput))
    return observer.session.run(inputs, names);

  auto inner = llvm::filter_to_vector(names, std::not_fn(isOutput));
  llvm::StringMap<Tensor> found;
  std::vector<Tensor> outputs =
      streamTensors(observer, inputs, inner,
                    [&](StringRef name, const Tensor &tensor) { found[name] = tensor.copy(); });
  for (auto [port, output] : llvm::zip(ports, outputs))
    found[port.name] = output;

  std::vector<Tensor> tensors;
  for (const std::string &name : names)
    if (!tensors.emplace_back(found.lookup(name)))
      fail<RunError>("'{0}' is in a branch or a loop that did not run", name);
  return tensors;
}

} // namespace glassine
