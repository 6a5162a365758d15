#pragma once

#include "session/OutputPool.h"
#include "session/SharedThreads.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>

namespace glassine {

/// All that one run of a library needs, and that a later run can use again.
struct RunContext {
  std::unique_ptr<glassine_context, void (*)(glassine_context *)> handle;
  SharedThreads threads;
  OutputPool outputs;
  /// The memory that it kept from its last run.
  size_t keptBytes = 0;
};

/// The contexts of one library that no run is using. Any number of threads may use it.
///
/// It keeps no more than there are cores. After a second or two without use, it keeps only the
/// newest, and that only if it is small, so memory and threads go back after a burst of runs or one
/// large batch. A background thread sees to that, and exists only while there is such a surplus.
class IdleContexts {
public:
  IdleContexts();
  ~IdleContexts();

  /// The most recently used context, whose memory is warm. Null if there is none.
  std::unique_ptr<RunContext> take();
  void giveBack(std::unique_ptr<RunContext> context);

private:
  class Reaper;
  using Clock = std::chrono::steady_clock;
  struct Entry {
    std::unique_ptr<RunContext> context;
    Clock::time_point since;
  };

  bool hasSurplus() const;
  /// Destroys the stale contexts and returns whether there were any. Clears `isWatched` if no
  /// surplus is left.
  bool dropStale();

  size_t capacity;
  std::mutex mutex;
  /// The oldest first.
  std::deque<Entry> entries;
  /// Whether the background thread has this object on its list.
  std::atomic<bool> isWatched = false;
};

} // namespace glassine
