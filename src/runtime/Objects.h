#pragma once

#include "glassine/glassine.h"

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

/// The items of a sequence, an optional or a map.
inline std::span<const glassine_tensor> itemsOf(const glassine_tensor &tensor) {
  const glassine_list *list = elementsOf<const glassine_list *>(tensor).front();
  return {list->items, list->count};
}

/// Owns what the elements of strings, sequences, optionals and maps point to. Nothing in it changes
/// or moves once made, so kernels copy those elements as they would integers.
class Objects {
public:
  const char *string(std::string_view text);

  /// The tensor in memory of this pool, with all that its elements point to.
  glassine_tensor copy(const glassine_tensor &tensor);
  /// Points each of `count` elements at a copy of what it points to. Numbers are left alone.
  void adopt(int32_t dtype, void *elements, size_t count);

  /// A list of tensors, which must last as long as the pool.
  const glassine_list *list(std::span<const glassine_tensor> items);
  /// The same, where the array of them lasts that long too.
  const glassine_list *view(std::span<const glassine_tensor> items);
  /// `list` and then `item`. A chain of these takes linear time, since the lists share their items.
  const glassine_list *append(const glassine_list &list, const glassine_tensor &item);

  /// All that it has allocated.
  size_t bytes() const { return allocated; }
  void clear();

private:
  /// The unused end of an array of items.
  struct Room {
    glassine_tensor *next, *end;
  };

  template <typename T>
  T *allocate(size_t count, size_t alignment = alignof(T));

  std::pmr::monotonic_buffer_resource memory{std::pmr::new_delete_resource()};
  size_t allocated = 0;
  /// One for each array that `append` has made and that is not full.
  std::unordered_map<const glassine_tensor *, Room> rooms;
};

} // namespace glassine::runtime
