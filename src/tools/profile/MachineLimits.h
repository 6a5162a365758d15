#pragma once

#include <cstddef>

namespace glassine {

/// What this machine manages right now on a number of threads.
struct MachineLimits {
  /// The rate of float32 multiply-adds in registers, counting two operations for each.
  double gigaflops = 0;
  /// The rate of reading from main memory.
  double gigabytesPerSecond = 0;
};

/// Takes about half a second, and 256 MiB meanwhile.
MachineLimits measureLimits(size_t threads);

} // namespace glassine
