#include "session/OutputPool.h"

#include "runtime/memory/Memory.h"

#include <atomic>

namespace glassine {

/// The C library reuses smaller blocks by itself.
constexpr size_t smallestKept = 32 << 10;
/// A block has room to grow by one part in this many, as a KV cache does at each step.
constexpr size_t slackDivisor = 8;

namespace {
struct Block {
  runtime::HeapBlock memory;
  size_t bytes;
};
} // namespace

/// It has no lock, so a fork at any moment leaves nothing stuck.
struct OutputPool::Spare {
  ~Spare() { exchange(nullptr); }
  std::unique_ptr<Block> exchange(Block *next) {
    return std::unique_ptr<Block>(block.exchange(next));
  }

  std::atomic<Block *> block = nullptr;
};

OutputPool::OutputPool(size_t outputs) {
  while (spares.size() < outputs)
    spares.push_back(std::make_shared<Spare>());
}

std::shared_ptr<void> OutputPool::take(size_t output, size_t bytes) {
  std::unique_ptr<Block> block = spares[output]->exchange(nullptr);
  if (bytes < smallestKept)
    return runtime::allocateHeap(bytes);
  if (!block || block->bytes < bytes || block->bytes / 2 > bytes) {
    size_t room = bytes + bytes / slackDivisor;
    block.reset();
    block = std::make_unique<Block>(runtime::allocateHeap(room), room);
  }
  void *start = block->memory.get();
  if (!start)
    return nullptr;
  return {start, [block = block.release(), pool = std::weak_ptr(spares[output])](void *) {
            std::unique_ptr<Block> freed(block);
            if (std::shared_ptr<Spare> spare = pool.lock())
              spare->exchange(freed.release());
          }};
}

} // namespace glassine
