#include "runtime/Objects.h"

#include "runtime/ElementType.h"

#include <algorithm>
#include <cstring>

namespace glassine::runtime {

template <typename T>
T *Objects::allocate(size_t count, size_t alignment) {
  allocated += count * sizeof(T);
  return static_cast<T *>(memory.allocate(std::max<size_t>(count * sizeof(T), 1), alignment));
}

const char *Objects::string(std::string_view text) {
  char *copy = allocate<char>(text.size() + 1);
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

glassine_tensor Objects::copy(const glassine_tensor &tensor) {
  auto *shape = allocate<int64_t>(tensor.rank);
  std::ranges::copy(shapeOf(tensor), shape);
  auto *data = allocate<char>(tensor.bytes, alignof(int64_t));
  std::ranges::copy(elementsOf<char>(tensor), data);
  adopt(tensor.dtype, data, tensor.bytes / sizeof(void *));
  return {tensor.dtype, tensor.rank, shape, data, tensor.bytes};
}

void Objects::adopt(int32_t dtype, void *elements, size_t count) {
  if (dtype == GLASSINE_STRING) {
    for (const char *&text : std::span(static_cast<const char **>(elements), count))
      text = string(text);
  } else if (isReference(dtype)) {
    for (auto *&held : std::span(static_cast<const glassine_list **>(elements), count)) {
      auto *items = allocate<glassine_tensor>(held->count);
      for (size_t i = 0; i < held->count; ++i)
        items[i] = copy(held->items[i]);
      held = view({items, held->count});
    }
  }
}

const glassine_list *Objects::list(std::span<const glassine_tensor> items) {
  auto *own = allocate<glassine_tensor>(items.size());
  std::ranges::copy(items, own);
  return view({own, items.size()});
}

const glassine_list *Objects::view(std::span<const glassine_tensor> items) {
  return new (allocate<glassine_list>(1)) glassine_list{items.size(), items.data()};
}

const glassine_list *Objects::append(const glassine_list &list, const glassine_tensor &item) {
  auto room = rooms.find(list.items);
  // Another list may have taken the next place already.
  if (room == rooms.end() || room->second.next != list.items + list.count) {
    size_t capacity = 2 * (list.count + 1);
    auto *items = allocate<glassine_tensor>(capacity);
    room = rooms.emplace(items, Room{std::copy_n(list.items, list.count, items), items + capacity})
               .first;
  }
  const glassine_list *longer = view({room->first, list.count + 1});
  *room->second.next++ = item;
  if (room->second.next == room->second.end)
    rooms.erase(room);
  return longer;
}

void Objects::clear() {
  memory.release();
  allocated = 0;
  if (!rooms.empty())
    rooms.clear();
}

} // namespace glassine::runtime
