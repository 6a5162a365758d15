#pragma once

#include "glassine/glassine.h"

#include <cstddef>
#include <cstdint>
#include <memory>

namespace glassine::runtime {

/// Runs ranges of tasks on the calling thread and on workers, which start when first needed.
/// One thread at a time may use a pool.
class ThreadPool {
public:
  /// `threads` counts the caller.
  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  size_t size() const { return threads; }

  /// Leaves the work to another pool, as the C API's `set_parallel_for` does.
  void delegateTo(glassine_parallel_for parallelFor, void *user);

  /// Must come between a `fork` and the child's next use, since workers do not survive a fork.
  /// It makes a system call, so it is not part of `parallelFor`.
  void recoverFromFork();

  /// Calls `fn(thread, begin, end)` on ranges that cover [0, tasks) once, and returns when all are
  /// done. `thread` is below `size()`, and calls that overlap in time differ in it.
  template <typename Fn>
  void parallelFor(int64_t tasks, const Fn &fn) {
    if (tasks > 1 && threads > 1)
      distribute(tasks, &fn, [](const void *closure, size_t thread, int64_t begin, int64_t end) {
        (*static_cast<const Fn *>(closure))(thread, begin, end);
      });
    else if (tasks > 0)
      fn(0, 0, tasks);
  }

  /// The same for a C callback, and for more than one task and thread.
  using Body = glassine_tasks;
  void distribute(int64_t tasks, const void *closure, Body body);

private:
  class Team;

  size_t threads;
  std::unique_ptr<Team> team;
  glassine_parallel_for delegate = nullptr;
  void *delegateUser = nullptr;
};

} // namespace glassine::runtime
