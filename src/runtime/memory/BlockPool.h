#pragma once

#include "runtime/memory/Memory.h"

#include <list>

namespace glassine::runtime {

/// The memory of tensors whose sizes depend on data, such as all of a vocoder's.
///
/// The C library hands large blocks back to the system, and touching fresh pages takes longer than
/// most kernels do. So large blocks are kept for later tensors, in this run and the next.
class BlockPool {
public:
  /// Aligned to `bufferAlignment`. Null if memory has run out. If a new block is needed, idle ones
  /// are freed until no more than `spareBytes` of them are left. With 0, nothing is pooled.
  void *take(size_t bytes, size_t spareBytes);
  void giveBack(void *start, size_t bytes);
  /// Frees the blocks that the run had no use for. All must have been given back.
  void endRun();
  size_t idleBytes() const;

private:
  struct Block {
    Workspace memory;
    bool wasUsed = true;
  };
  /// The idle ones are in the order in which they were given back, latest first.
  std::list<Block> idle, taken;
};

} // namespace glassine::runtime
