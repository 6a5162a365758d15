#pragma once

#include "runtime/memory/Rope.h"

#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <unordered_map>

namespace glassine::runtime {

inline std::span<const int64_t> shapeOf(const glassine_tensor &tensor) {
  return {tensor.shape, tensor.rank};
}

template <typename T>
std::span<const T> elementsOf(const glassine_tensor &tensor) {
  return {static_cast<const T *>(tensor.data), tensor.bytes / sizeof(T)};
}

/// What a sequence, an optional or a map points to.
inline const glassine_list &listOf(const glassine_tensor &tensor) {
  return *elementsOf<const glassine_list *>(tensor).front();
}

/// The items of a list that is no `Rope`, as only an edited sequence can be.
inline std::span<const glassine_tensor> itemsOf(const glassine_tensor &tensor) {
  return {listOf(tensor).items, listOf(tensor).count};
}

/// Owns what the elements of strings, sequences, optionals and maps point to. Nothing in it changes
/// once made, so kernels copy those elements as they would integers.
class Objects {
public:
  const char *string(std::string_view text);

  /// The tensor in memory of this pool, with all that its elements point to.
  glassine_tensor copy(const glassine_tensor &tensor);
  /// Points each of `count` elements at a flat copy of what it points to. Numbers are left alone.
  void adopt(int32_t dtype, void *elements, size_t count);

  // The arguments of these functions must last as long as the pool. Positions must be in range.

  const glassine_list *list(std::span<const glassine_tensor> items);
  /// Both take logarithmic time, and appending to the newest of a chain of lists constant time.
  const glassine_list *insert(const glassine_list &list, size_t position,
                              const glassine_tensor &item);
  const glassine_list *erase(const glassine_list &list, size_t position);
  /// Gives a rope an array of its items.
  void flatten(const glassine_list &list);

  /// Elements that may point into the pool. Those that are not set yet are null.
  struct Root {
    int32_t dtype;
    std::span<const void *> pointers;
  };
  /// Whether the pool has doubled since the last collection, which amortises the cost of another.
  bool isCollectionDue() const;
  /// If at least half is garbage, moves what the roots reach and frees the rest. Every other
  /// pointer into the pool then dangles.
  void collect(std::span<const Root> roots);

  /// The total size of the pool's allocations.
  size_t bytes() const { return allocated; }
  void clear();

private:
  using Memory = std::pmr::monotonic_buffer_resource;

  template <typename T>
  T *allocate(size_t count, size_t alignment = alignof(T));
  const glassine_list *view(std::span<const glassine_tensor> items);
  /// A copy of the list's items, at the start of an array of `capacity`.
  glassine_tensor *arrayOf(const glassine_list &list, size_t capacity);
  const glassine_list *append(const glassine_list &list, const glassine_tensor &item);
  const glassine_list *slice(const glassine_list &list, size_t begin, size_t end);
  const glassine_list *join(const glassine_list *left, const glassine_list *right);
  const glassine_list *balanced(const glassine_list *left, const glassine_list *right);
  const glassine_list *rope(const glassine_list *left, const glassine_list *right);

  std::unique_ptr<Memory> memory;
  size_t allocated = 0, afterCollection = 0;
  /// The unused end of each array that `append` has made: from its first place, to its limit.
  std::unordered_map<const glassine_tensor *, glassine_tensor *> rooms;
  /// How many items `append` may still copy. Each call earns a few, which bounds its average cost.
  size_t copyAllowance = 0;
};

} // namespace glassine::runtime
