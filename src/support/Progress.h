#pragma once

#include "support/LLVM.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <future>

/// Long work calls `tick` as it goes, which is where it can be shown and stopped.
namespace glassine {

struct Progress {
  /// As "compiling" and "fold-constants". The second may be empty.
  StringRef activity, step;
  /// `total` is 0 if it is not known.
  size_t done = 0, total = 0;
};

/// Hears of the work of its own thread for as long as it lives. What the listener throws ends that
/// work, and must not be an `Error`, which the work might handle.
class ProgressListener {
public:
  /// The least time between two calls, and before the first.
  static constexpr std::chrono::milliseconds interval{50};

  explicit ProgressListener(std::function<void(const Progress &progress)> listen);
  ProgressListener(const ProgressListener &) = delete;
  ~ProgressListener();

private:
  friend void beginActivity(StringRef activity, StringRef step);
  friend void tick(size_t done, size_t total);

  std::function<void(const Progress &)> listen;
  ProgressListener *outer;
  Progress progress{"working"};
  std::chrono::nanoseconds lastCall;
};

/// Names the work that follows. Both texts must be static.
void beginActivity(StringRef activity, StringRef step = "");

/// Reports progress, and throws if the work is to stop. It is cheap enough for each node, op or
/// chunk, but must not be called from a callback of C or LLVM.
void tick(size_t done = 0, size_t total = 0);

/// Work on a thread of its own, since a lasting pool would not survive a fork. If this is destroyed
/// first, the work ends at its next tick.
class BackgroundWork {
public:
  explicit BackgroundWork(std::function<void()> work);
  ~BackgroundWork() { isAbandoned = true; }

  /// Ticks until the work has ended, and throws what it threw.
  void wait();

private:
  std::atomic<bool> isAbandoned = false;
  /// Last, so that the thread is joined before the flag goes.
  std::future<void> result;
};

} // namespace glassine
