#pragma once

#include <chrono>
#include <ctime>

namespace glassine::runtime {

/// Right to a few milliseconds, and several times quicker to read than the exact clock.
inline std::chrono::nanoseconds coarseNow() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

} // namespace glassine::runtime
