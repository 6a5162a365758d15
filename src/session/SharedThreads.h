#pragma once

#include "glassine/glassine.h"

#include <memory>

namespace glassine {

/// One context's share of the worker threads that all sessions of a process have in common.
///
/// Workers come in teams of the size that a session asks for, with no more teams of one size than
/// the cores can run. A kernel borrows a free team. If there is none, the cores are busy anyway,
/// and it runs on its caller's thread with the same result. A team ends with the last context to
/// have used it.
class SharedThreads {
public:
  /// `threads` counts the caller.
  explicit SharedThreads(size_t threads) : threads(threads) {}

  /// A `glassine_parallel_for`, whose `user` is a `SharedThreads`.
  static void parallelFor(void *user, int64_t count, glassine_tasks run,
                          const void *closure) noexcept;

  struct Team;

private:
  size_t threads;
  /// The team that ran the last kernel. It is tried first, since its cores have this run's data in
  /// their caches.
  std::shared_ptr<Team> last;
};

} // namespace glassine
