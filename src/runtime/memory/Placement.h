#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace glassine::runtime {

/// A buffer that needs a place, and is live from kernel step `first` to `last` inclusive.
struct Lifetime {
  int64_t bytes = 0;
  uint32_t first = 0, last = 0;
};

struct Placement {
  /// The offset of each buffer, a multiple of `bufferAlignment`.
  std::vector<int64_t> offsets;
  int64_t arenaBytes = 0;
};

/// Places buffers so that no two that are live together overlap: the largest first, each in the
/// tightest gap that fits. The time grows with the number of gaps that each buffer has to choose
/// from. The sizes must not be negative, and their sum must not overflow.
Placement placeBuffers(std::span<const Lifetime> buffers);

} // namespace glassine::runtime
