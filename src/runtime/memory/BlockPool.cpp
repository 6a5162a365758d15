#include "runtime/memory/BlockPool.h"

#include "runtime/Tuning.h"

#include <algorithm>
#include <utility>

namespace glassine::runtime {

void *BlockPool::take(size_t bytes, size_t spareBytes) {
  if (spareBytes == 0)
    idle.clear();
  if (bytes < tuning::leastPooledBytes || spareBytes == 0)
    return allocateHeap(bytes).release();
  // The latest is the likeliest to be in the cache.
  auto fitting = std::ranges::find_if(idle, [&](const Block &block) {
    return bytes <= block.memory.size() && block.memory.size() <= 2 * bytes;
  });
  if (fitting != idle.end()) {
    fitting->wasUsed = true;
    taken.splice(taken.begin(), idle, fitting);
    return fitting->memory.data();
  }
  size_t kept = 0;
  idle.remove_if([&](const Block &block) { return (kept += block.memory.size()) > spareBytes; });
  Block block;
  if (!block.memory.reserve(bytes))
    return nullptr;
  return taken.emplace_front(std::move(block)).memory.data();
}

void BlockPool::giveBack(void *start, size_t bytes) {
  if (bytes < tuning::leastPooledBytes)
    return Free()(start);
  auto own = std::ranges::find(taken, start,
                               [](const Block &block) -> void * { return block.memory.data(); });
  if (own != taken.end())
    idle.splice(idle.begin(), taken, own);
  else
    Free()(start);
}

size_t BlockPool::idleBytes() const {
  size_t total = 0;
  for (const Block &block : idle)
    total += block.memory.size();
  return total;
}

void BlockPool::endRun() {
  idle.remove_if([](Block &block) { return !std::exchange(block.wasUsed, false); });
}

} // namespace glassine::runtime
