#include "tools/probe/Probe.h"

#include "support/Error.h"
#include "tools/check/Suspects.h"
#include "tools/observe/SourceGraph.h"
#include "tools/probe/Probing.h"

#include <mutex>

namespace glassine {

std::string Probe::key() const {
  std::string text = name.str();
  for (int64_t iteration : iterations)
    text += format("@{0}", iteration);
  return text;
}

std::shared_ptr<const SourceGraph> Prober::graphFor(const Attempt &attempt) const {
  std::scoped_lock lock(mutex);
  if (!lastGraph || lastVariant != attempt.variant) {
    lastGraph = std::make_shared<SourceGraph>(session.source(), attempt.options);
    lastVariant = attempt.variant;
  }
  return lastGraph;
}

static bool hasGuesses(const SourceGraph &graph) {
  bool found = false;
  forEachOpIn(graph.body(), [&](Operation *op) {
    auto guard = dyn_cast<GuardOp>(op);
    found |= guard && guard.getGuess().has_value();
  });
  return found;
}

namespace {
/// The listener for the latest attempt, and the graph that it reads.
struct Following {
  Follower &restart(std::shared_ptr<const SourceGraph> next, const Attempt &attempt,
                    const Wanted &wanted, const Receiver &receive) {
    follower.reset();
    graph = std::move(next);
    unknownName = nullptr;
    try {
      follower = graph ? probeModel(*graph, attempt, wanted, receive)
                       : probeLibrary(attempt, wanted, receive);
    } catch (const InputError &) {
      // The name may be in a branch that this variant left out, and that the run turns out to take.
      if (!graph || !hasGuesses(*graph))
        throw;
      unknownName = std::current_exception();
      follower = probeModel(*graph, attempt, {}, receive);
    }
    return *follower;
  }

  /// Passes on the results of the run, unless its last attempt lacked something that was wanted.
  std::vector<Tensor> finish(std::vector<Tensor> results) const {
    if (unknownName)
      std::rethrow_exception(unknownName);
    return results;
  }

  std::shared_ptr<const SourceGraph> graph;
  std::unique_ptr<Follower> follower;
  std::exception_ptr unknownName;
};
} // namespace

std::vector<Tensor> Prober::probe(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> selectors,
                                  const ProbeListener &listener) const {
  // A guard on data may fail part-way through a run, and the next variant then starts again. Each
  // tensor is still shown only once.
  std::set<std::tuple<int64_t, bool, std::string>> shown;
  Receiver receiveOnce = [&](const Probe &probe) {
    if (shown.emplace(probe.node ? probe.node->position : -1, probe.isInput, probe.key()).second)
      listener.receive(probe);
  };
  Following following;
  auto follow = [&](const Attempt &attempt) -> Follower & {
    return following.restart(session.isLibrary() ? nullptr : graphFor(attempt), attempt,
                             {.selectors = selectors}, receiveOnce);
  };
  return following.finish(runFollowed(session, inputs, follow, listener.running));
}

std::vector<Tensor> Prober::fetch(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> names) const {
  ArrayRef<Declaration> ports = session.signature().outputs;
  auto isOutput = [&](StringRef name) {
    return llvm::any_of(ports, [&](const Declaration &port) { return port.name == name; });
  };
  if (llvm::all_of(names, isOutput))
    return session.run(inputs, names);

  auto inner = llvm::filter_to_vector(names, std::not_fn(isOutput));
  llvm::StringMap<Tensor> found;
  Receiver keep = [&](const Probe &probe) {
    const Tensor &tensor = probe.tensor;
    if (!tensor)
      throw RunError(probe.failure.str());
    found[probe.name] = tensor.copy();
  };
  Following following;
  auto follow = [&](const Attempt &attempt) -> Follower & {
    return following.restart(session.isLibrary() ? nullptr : graphFor(attempt), attempt,
                             {.tensors = inner}, keep);
  };
  std::vector<Tensor> outputs = following.finish(runFollowed(session, inputs, follow));
  for (auto [port, output] : llvm::zip(ports, outputs))
    found[port.name] = output;

  std::vector<Tensor> tensors;
  for (const std::string &name : names)
    if (!tensors.emplace_back(found.lookup(name)))
      fail<RunError>("'{0}' is in a branch or a loop that did not run", name);
  return tensors;
}

CheckResult Prober::check(ArrayRef<NamedTensor> inputs, Check check) const {
  std::shared_ptr<const SourceGraph> graph;
  std::unique_ptr<SuspectFinder> finder;
  try {
    runFollowed(session, inputs, [&](const Attempt &attempt) -> Follower & {
      finder.reset();
      graph = graphFor(attempt);
      finder = findSuspects(*graph, attempt, check);
      return *finder;
    });
  } catch (const RunError &) {
    // The finding may well be the reason, as when a NaN has become an index.
    if (!finder || finder->verdict().findings.empty())
      throw;
  }
  return finder->verdict();
}

} // namespace glassine
