#pragma once

#include "support/Progress.h"

#include <thread>
#include <unistd.h>

namespace glassine {

/// A mutex that may be held for seconds. Waiting for it calls `tick`, so Ctrl-C still works. A
/// forked child can lock it even if a thread of the parent held it, so the data that it guards must
/// be consistent at each `tick` of the holder.
class InterruptibleMutex {
public:
  void lock() {
    for (pid_t self = getpid(); holder.exchange(self, std::memory_order_acquire) == self; tick())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  void unlock() { holder.store(0, std::memory_order_release); }

private:
  std::atomic<pid_t> holder = 0;
};

} // namespace glassine
