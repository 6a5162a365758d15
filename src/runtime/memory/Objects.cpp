#include "runtime/memory/Objects.h"

#include "runtime/ElementType.h"
#include "runtime/Tuning.h"

#include <algorithm>
#include <cstring>

namespace glassine::runtime {

template <typename T>
T *Objects::allocate(size_t count, size_t alignment) {
  allocated += count * sizeof(T);
  if (!memory)
    memory = std::make_unique<Memory>(std::pmr::new_delete_resource());
  return static_cast<T *>(memory->allocate(std::max<size_t>(count * sizeof(T), 1), alignment));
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
      text = text ? string(text) : nullptr;
  } else if (isReference(dtype)) {
    for (auto *&held : std::span(static_cast<const glassine_list **>(elements), count)) {
      if (!held)
        continue;
      glassine_tensor *items = arrayOf(*held, held->count);
      for (glassine_tensor &item : std::span(items, held->count))
        item = copy(item);
      held = view({items, held->count});
    }
  }
}

void Objects::clear() {
  if (memory)
    *this = {};
}

//===--- Lists ------------------------------------------------------------------------------===//

glassine_tensor *Objects::arrayOf(const glassine_list &list, size_t capacity) {
  glassine_tensor *items = allocate<glassine_tensor>(capacity), *next = items;
  forEachItem(list, [&](const glassine_tensor &item) { *next++ = item; });
  return items;
}

const glassine_list *Objects::list(std::span<const glassine_tensor> items) {
  return view({arrayOf({items.size(), items.data()}, items.size()), items.size()});
}

const glassine_list *Objects::view(std::span<const glassine_tensor> items) {
  return new (allocate<glassine_list>(1)) glassine_list{items.size(), items.data()};
}

void Objects::flatten(const glassine_list &list) {
  if (Rope::of(list))
    const_cast<glassine_list &>(list).items = arrayOf(list, list.count);
}

static int heightOf(const glassine_list *list) {
  const Rope *rope = Rope::of(*list);
  return rope ? rope->height : 0;
}

const glassine_list *Objects::rope(const glassine_list *left, const glassine_list *right) {
  return new (allocate<Rope>(1)) Rope{{left->count + right->count, nullptr},
                                      left,
                                      right,
                                      std::max(heightOf(left), heightOf(right)) + 1};
}

/// The rotations of an AVL tree, for two sides whose heights may differ by two.
const glassine_list *Objects::balanced(const glassine_list *left, const glassine_list *right) {
  if (heightOf(left) > heightOf(right) + 1) {
    const Rope *tall = Rope::of(*left), *inner = Rope::of(*tall->right);
    return heightOf(tall->right) > heightOf(tall->left)
               ? rope(rope(tall->left, inner->left), rope(inner->right, right))
               : rope(tall->left, rope(tall->right, right));
  }
  if (heightOf(right) > heightOf(left) + 1) {
    const Rope *tall = Rope::of(*right), *inner = Rope::of(*tall->left);
    return heightOf(tall->left) > heightOf(tall->right)
               ? rope(rope(left, inner->left), rope(inner->right, tall->right))
               : rope(rope(left, tall->left), tall->right);
  }
  return rope(left, right);
}

const glassine_list *Objects::join(const glassine_list *left, const glassine_list *right) {
  if (left->count == 0 || right->count == 0)
    return left->count == 0 ? right : left;
  if (heightOf(left) > heightOf(right) + 1)
    return balanced(Rope::of(*left)->left, join(Rope::of(*left)->right, right));
  if (heightOf(right) > heightOf(left) + 1)
    return balanced(join(left, Rope::of(*right)->left), Rope::of(*right)->right);
  return rope(left, right);
}

const glassine_list *Objects::slice(const glassine_list &list, size_t begin, size_t end) {
  static constexpr glassine_list empty = {};
  if (begin >= end || end - begin == list.count)
    return begin >= end ? &empty : &list;
  const Rope *rope = Rope::of(list);
  if (!rope)
    return view({list.items + begin, end - begin});
  size_t split = rope->left->count;
  return join(slice(*rope->left, begin, std::min(end, split)),
              slice(*rope->right, std::max(begin, split) - split, std::max(end, split) - split));
}

/// Keeps the list flat if that is cheap, since loops build their scan outputs in this way.
const glassine_list *Objects::append(const glassine_list &list, const glassine_tensor &item) {
  // Each call earns enough copies to double an array now and then, and again after each collection.
  copyAllowance += 8;
  const glassine_tensor *items = list.items;
  // The array has no spare room if another list has already appended to it.
  auto room = rooms.extract(items ? items + list.count : nullptr);
  if (!room) {
    if (list.count > copyAllowance)
      return join(&list, this->list({&item, 1}));
    copyAllowance -= list.count;
    size_t capacity = 2 * (list.count + 1);
    glassine_tensor *array = arrayOf(list, capacity);
    room = rooms.extract(rooms.emplace(array + list.count, array + capacity).first);
    items = array;
  }
  *const_cast<glassine_tensor *>(room.key()++) = item;
  if (room.key() != room.mapped())
    rooms.insert(std::move(room));
  return view({items, list.count + 1});
}

const glassine_list *Objects::insert(const glassine_list &list, size_t position,
                                     const glassine_tensor &item) {
  if (position == list.count)
    return append(list, item);
  return join(join(slice(list, 0, position), this->list({&item, 1})),
              slice(list, position, list.count));
}

const glassine_list *Objects::erase(const glassine_list &list, size_t position) {
  return join(slice(list, 0, position), slice(list, position + 1, list.count));
}

//===--- Garbage collection -----------------------------------------------------------------===//

/// What `adopt` would allocate for the elements. It stops counting once that is over `most`.
static size_t bytesReached(int32_t dtype, std::span<const void *const> pointers, size_t most) {
  size_t bytes = 0;
  for (const void *pointer : pointers) {
    if (!pointer || bytes > most)
      continue;
    if (dtype == GLASSINE_STRING) {
      bytes += std::strlen(static_cast<const char *>(pointer)) + 1;
      continue;
    }
    bytes += sizeof(glassine_list);
    forEachItem(*static_cast<const glassine_list *>(pointer), [&](const glassine_tensor &item) {
      bytes += sizeof item + item.rank * sizeof(int64_t) + item.bytes;
      if (isReference(item.dtype))
        bytes += bytesReached(item.dtype, elementsOf<const void *>(item), most);
    });
  }
  return bytes;
}

bool Objects::isCollectionDue() const {
  return allocated > std::max(2 * afterCollection, tuning::leastCollectedBytes);
}

void Objects::collect(std::span<const Root> roots) {
  size_t live = 0;
  for (const Root &root : roots)
    live += bytesReached(root.dtype, root.pointers, allocated);
  if (live <= allocated / 2) {
    Objects kept;
    for (const Root &root : roots)
      kept.adopt(root.dtype, root.pointers.data(), root.pointers.size());
    kept.copyAllowance = copyAllowance;
    *this = std::move(kept);
  }
  afterCollection = allocated;
}

} // namespace glassine::runtime
