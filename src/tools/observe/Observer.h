#pragma once

#include "session/Session.h"
#include "support/InterruptibleMutex.h"

namespace glassine {

class SourceGraph;
enum class Weights : uint8_t;

/// A point in a run: its start, and then before and after each kernel step in turn.
using Moment = size_t;

constexpr Moment startOfRun = 0;
constexpr Moment momentOf(size_t step, glassine_phase phase) { return 2 * step + 1 + phase; }

/// The tensors that are valid at that phase of a step.
inline ArrayRef<glassine_view> viewsOf(glassine_phase phase, const glassine_step &step) {
  return phase == GLASSINE_BEFORE ? ArrayRef(step.reads, step.read_count)
                                  : ArrayRef(step.writes, step.write_count);
}

/// A row-major copy of the view's elements.
Tensor copyOf(const glassine_view &view);

/// The tensors that a run has in memory at one moment.
struct Observation {
  Moment moment = startOfRun;
  ArrayRef<glassine_view> views;
  /// The iterations of the loops around the step, outermost first.
  ArrayRef<int64_t> iterations;
};

/// Hears of each step of one variant in one run.
class StepListener {
public:
  virtual ~StepListener() = default;
  /// Called for each moment as the run comes to it.
  virtual void observe(const Observation &observation) = 0;
};

/// Lets tools look into the runs of a session without changing them. A tool gives it a listener,
/// which reads tensors through `RunTensors`. Any number of threads may use it.
class Observer {
public:
  /// The session must outlive the observer.
  /// The weights are copied unless `weights` says otherwise.
  explicit Observer(const Session &session);
  Observer(const Session &session, Weights weights) : session(session), weights(weights) {}

  /// Runs the model, and throws as `Session::run` does. A `RunError` from a kernel names its nodes.
  /// `listen` is called for each variant that gets past its first guards. `running`, unless it is
  /// empty, gets a description of each kernel as it starts, and an empty one once it has ended.
  std::vector<Tensor> run(ArrayRef<NamedTensor> inputs,
                          function_ref<StepListener &(const Attempt &)> listen,
                          const std::function<void(const std::string &)> &running = {}) const;

  /// The imported graph of the variant that an `Attempt` describes so. Throws `Error` for a
  /// library.
  std::shared_ptr<const SourceGraph> graphFor(size_t variant, const Options &options) const;

  const Session &session;

private:
  Weights weights;
  /// The last import, which serves until a run takes another variant.
  mutable std::shared_ptr<const SourceGraph> lastGraph;
  mutable size_t lastVariant = 0;
  mutable InterruptibleMutex mutex;
};

} // namespace glassine
