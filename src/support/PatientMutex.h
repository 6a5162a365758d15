#pragma once

#include "support/Progress.h"

#include <thread>
#include <unistd.h>

namespace glassine {

/// A mutex that may be held for seconds. Waiting for it ticks, so it can be interrupted. A forked
/// child takes it over from a thread that it does not have, so what it guards must be whole at each
/// of the holder's ticks.
class PatientMutex {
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
