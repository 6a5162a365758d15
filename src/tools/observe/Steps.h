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

/// The elements, row-major and in memory of their own.
Tensor copyOf(const glassine_view &view);

/// "the kernel k3_Conv, which runs 'conv' (Conv), 'relu' (Relu)".
std::string describeKernel(const glassine_step &step);

/// What a run shows at one moment.
struct Sight {
  Moment moment = startOfRun;
  ArrayRef<glassine_view> views;
  /// Of the loops that it is in, outermost first.
  ArrayRef<int64_t> iterations;
};

/// Follows one variant through one run.
class Follower {
public:
  virtual ~Follower() = default;
  /// Called for each moment as the run comes to it.
  virtual void reach(const Sight &sight) = 0;
};

/// Runs the session. `follow` is called for each variant that gets past its first guards, and
/// `running` as in `ProbeListener`.
std::vector<Tensor> runFollowed(const Session &session, ArrayRef<NamedTensor> inputs,
                                function_ref<Follower &(const Attempt &)> follow,
                                const std::function<void(const std::string &)> &running = {});

} // namespace glassine
