#include "runtime/memory/Memory.h"

#include "runtime/Kernel.h"
#include "runtime/Tuning.h"

#include <algorithm>
#include <sys/mman.h>

namespace glassine::runtime {

void Unmap::operator()(std::byte *start) const { munmap(start, bytes); }

HeapBlock allocateHeap(size_t bytes) {
  size_t size = roundUp(std::max<size_t>(bytes, 1), bufferAlignment);
  return HeapBlock(std::aligned_alloc(bufferAlignment, size));
}

void Workspace::releaseIfOversized(size_t bytes) {
  if (capacity > 2 * bytes + tuning::spareWorkspaceBytes)
    *this = {};
}

bool Workspace::grow(size_t bytes) {
  size_t wanted = std::max(bytes, capacity + capacity / tuning::growthDivisor);
  // The old memory goes first, so that the two are never resident together.
  *this = {};

  size_t alignment = wanted >= tuning::hugePageBytes ? tuning::hugePageBytes : 1;
  wanted = roundUp(wanted, alignment);
  size_t mapped = wanted + alignment - 1;
  void *address = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED)
    return false;
  mapping = Mapping(static_cast<std::byte *>(address), {mapped});
  start = static_cast<std::byte *>(std::align(alignment, wanted, address, mapped));
  capacity = wanted;
  if (alignment > 1)
    madvise(start, capacity, MADV_HUGEPAGE); // Only a hint, so a refusal does not matter.
  return true;
}

} // namespace glassine::runtime
