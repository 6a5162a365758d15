#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace glassine::runtime {

template <typename T>
constexpr T roundUp(T value, std::type_identity_t<T> multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

struct Unmap {
  size_t bytes = 0;
  void operator()(std::byte *start) const;
};

/// Owns the result of an `mmap`.
using Mapping = std::unique_ptr<std::byte, Unmap>;

struct Free {
  void operator()(void *start) const { std::free(start); }
};

using HeapBlock = std::unique_ptr<void, Free>;

/// Aligned to `bufferAlignment`. Null if memory has run out.
HeapBlock allocateHeap(size_t bytes);

/// Page-aligned memory that is reused from run to run.
class Workspace {
public:
  /// Makes room for `bytes`, losing the contents if it must grow. False if memory has run out.
  [[nodiscard]] bool reserve(size_t bytes) { return bytes <= capacity || grow(bytes); }
  /// Frees it all if it is far more than `bytes`, as after one large batch.
  void releaseIfOversized(size_t bytes);
  std::byte *data() const { return start; }
  size_t size() const { return capacity; }

private:
  bool grow(size_t bytes);

  Mapping mapping;
  std::byte *start = nullptr;
  size_t capacity = 0;
};

} // namespace glassine::runtime
