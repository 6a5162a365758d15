#include "tools/diff/RecordedRun.h"

#include "tools/observe/Timeline.h"

namespace glassine {
namespace {

class Recorder : public Follower {
public:
  Recorder(const SourceGraph &graph, const Engine &engine, TensorLog &log)
      : graph(graph), timeline(graph, engine), log(log) {}

  void reach(const Sight &sight) override {
    for (const glassine_view &view : sight.views) {
      Value value = graph.valueOf(view.name);
      // A list that grows in a loop would be copied in each iteration.
      if (value && (isDraw(value) || isWorthComparing(value)) && !isList(dtypeOf(value)) &&
          timeline.storedAt(value) == sight.moment)
        log.at(value, sight.iterations) = copyOf(view);
    }
  }

private:
  const SourceGraph &graph;
  Timeline timeline;
  TensorLog &log;
};

} // namespace

RecordedRun::RecordedRun(const Session &session, ArrayRef<NamedTensor> given) {
  const ModelSource &model = session.source();
  std::optional<Recorder> recorder;
  auto follow = [&](const Attempt &attempt) -> Follower & {
    recorder.reset();
    storedTensors = {};
    source = std::make_unique<SourceGraph>(model, attempt.options);
    inputs = attempt.inputs;
    return recorder.emplace(*source, attempt.engine, storedTensors);
  };
  try {
    std::vector<Tensor> outputs = runFollowed(session, given, follow);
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

std::optional<ReplayFailure> RecordedRun::complete(const decltype(ReplayRequest::show) &show) {
  auto keep = [&](Value value, ArrayRef<int64_t> iterations, const Estimate &computed) {
    if (computed.isConstant)
      constants.insert(value);
    DType dtype = computed.tensor.dtype();
    if (Tensor real = storedTensors.find(value, iterations))
      allTensors.at(value, iterations) = real;
    else if (!isList(dtype) || iterations.empty())
      allTensors.at(value, iterations) =
          isReference(dtype) ? computed.tensor.copy() : computed.tensor;
    if (show)
      show(value, iterations, computed);
  };
  return replay({.anchors = &storedTensors,
                 .storage = show ? std::optional(Precision()) : std::nullopt,
                 .show = keep});
}

} // namespace glassine
