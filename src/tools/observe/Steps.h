#pragma once

#include "session/Session.h"

namespace glassine {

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

/// "the kernel k3_Conv, which runs 'conv' (Conv), 'relu' (Relu)".
std::string describeKernel(const glassine_step &step);

/// The tensors that a run has in memory at one moment.
struct Sight {
  Moment moment = startOfRun;
  ArrayRef<glassine_view> views;
  /// The iterations of the loops around the step, outermost first.
  ArrayRef<int64_t> iterations;
};

/// Hears of each step of one variant in one run.
class Follower {
public:
  virtual ~Follower() = default;
  /// Called for each moment as the run comes to it.
  virtual void reach(const Sight &sight) = 0;
};

/// Runs the session. `listen` is called for each variant that gets past its first guards.
/// `running`, unless it is empty, gets a description of each kernel as it starts, and an empty one
/// once it has ended.
std::vector<Tensor> runFollowed(const Session &session, ArrayRef<NamedTensor> inputs,
                                function_ref<Follower &(const Attempt &)> follow,
                                const std::function<void(const std::string &)> &running = {});

} // namespace glassine
