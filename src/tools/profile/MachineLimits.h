#pragma once

#include <cstddef>
#include <cstdint>

namespace glassine {

/// What this machine manages right now on a number of threads.
struct MachineLimits {
  /// The rate of float32 multiply-adds in registers, counting two operations for each.
  double gigaflops = 0;
  /// The same for exact products of 8-bit integers, by the fastest instructions that kernels use.
  double integerGigaops = 0;
  /// The rate of reading from main memory.
  double gigabytesPerSecond = 0;

  /// The least time for that many operations, of which some are on 8-bit integers.
  double nanosecondsFor(int64_t operations, int64_t onIntegers) const {
    return static_cast<double>(operations - onIntegers) / gigaflops +
           static_cast<double>(onIntegers) / integerGigaops;
  }
};

/// Takes about half a second, and 256 MiB meanwhile.
MachineLimits measureLimits(size_t threads);

} // namespace glassine
