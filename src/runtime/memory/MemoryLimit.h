#pragma once

#include "runtime/Program.h"

#include <span>

namespace glassine::runtime {

/// What a run has in memory, in bytes.
struct MemoryUse {
  /// Counts the program's weights.
  explicit MemoryUse(const Program &program);

  int64_t total() const { return weights + arena + scratch + outputs + heap + objects; }

  int64_t weights = 0, arena = 0, scratch = 0, outputs = 0, heap = 0, objects = 0;
};

/// Throws `Failure`, which names the largest buffers, unless `use` is within `limit` or that is 0.
/// `values` is the table of dims, and `request` a buffer that is not in the arena or the weights.
void requireWithin(int64_t limit, const MemoryUse &use, const Program &program,
                   std::span<const int64_t> values, const std::string &request = "",
                   int64_t requestBytes = 0);

/// The same for what is known before any run: the weights, and the buffers of fixed size.
void requireFixedSizesWithin(int64_t limit, const Program &program);

} // namespace glassine::runtime
