#pragma once

#include <cstdint>

/// The dims of a guarded launch. The size of each buffer follows these, and then the kernel's own.
struct GuardedLaunch {
  /// The size of what a routine, branch or loop made. The program does not know it, so such a
  /// buffer stays where it lies.
  static constexpr int64_t unknownSize = -1;

  static constexpr int64_t maxBarriers = 2;

  int64_t kernel, tasks, scratchBytes, sharedBytes, bufferCount;
  /// Those that the kernel does not have are 0.
  int64_t barriers[maxBarriers];
};
