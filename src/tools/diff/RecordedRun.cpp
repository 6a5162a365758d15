#include "tools/diff/RecordedRun.h"

#include "tools/observe/Timeline.h"

namespace glassine {
namespace {

class Recorder : public StepListener {
public:
  Recorder(const SourceGraph &graph, const Engine &engine, TensorLog &log)
      : graph(graph), timeline(graph, engine), log(log) {}

  void observe(const Observation &observation) override {
    for (const glassine_view &view : observation.views) {
      Value value = graph.valueOf(view.name);
      // A list that grows in a loop would be copied in each iteration.
      if (value && (isDraw(value) || isWorthComparing(value)) && !isList(dtypeOf(value)) &&
          timeline.storedAt(value) == observation.moment)
        log.at(value, observation.iterations) = copyOf(view);
    }
  }

private:
  const SourceGraph &graph;
  Timeline timeline;
  TensorLog &log;
};

} // namespace

RecordedRun::RecordedRun(const Session &session, ArrayRef<NamedTensor> given) {
  Observer observer(session);
  std::optional<Recorder> recorder;
  auto listen = [&](const Attempt &attempt) -> StepListener & {
    recorder.reset();
    storedTensors = {};
    source = observer.graphFor(attempt);
    inputs = attempt.inputs;
    return recorder.emplace(*source, attempt.engine, storedTensors);
  };
  try {
    std::vector<Tensor> outputs = observer.run(given, listen);
    for (auto [value, output] : llvm::zip_equal(source->body().back().getOperands(), outputs))
      storedTensors.at(value, {}) = output;
  } catch (const Error &) {
    if (!source)
      throw;
    error = std::current_exception();
  }
}

std::optional<ReplayFailure> RecordedRun::replay(ReplayRequest request) const {
  request.stored = &storedTensors;
  // After a failure, dead ops are replayed too: unoptimised code runs them, and one may be the
  // cause.
  request.skipsDeadOps = !error;
  return glassine::replay(*source, inputs, request);
}

std::optional<ReplayFailure> RecordedRun::complete(const decltype(ReplayRequest::visit) &visit) {
  auto keep = [&](Value value, ArrayRef<int64_t> iterations, const Estimate &computed) {
    if (computed.isConstant)
      constants.insert(value);
    DType dtype = computed.tensor.dtype();
    if (Tensor real = storedTensors.find(value, iterations))
      allTensors.at(value, iterations) = real;
    else if (!isList(dtype) || iterations.empty())
      allTensors.at(value, iterations) =
          isReference(dtype) ? computed.tensor.copy() : computed.tensor;
    if (visit)
      visit(value, iterations, computed);
  };
  return replay({.substitutes = &storedTensors,
                 .storage = visit ? std::optional(Precision()) : std::nullopt,
                 .visit = keep});
}

} // namespace glassine
