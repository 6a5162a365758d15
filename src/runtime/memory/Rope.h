#pragma once

#include "glassine/glassine.h"

#include <span>

namespace glassine::runtime {

/// A list that is two others end to end, and so has no array of `items`. Lists never change, so an
/// edit makes a new one. As a balanced tree over pieces of the old, that takes logarithmic time.
///
/// The C API shows only flat lists: `Objects` flattens a rope before a hook or a caller sees it.
struct Rope : glassine_list {
  const glassine_list *left, *right;
  int height;

  /// Null for a flat list.
  static const Rope *of(const glassine_list &list) {
    return list.count > 0 && !list.items ? static_cast<const Rope *>(&list) : nullptr;
  }
};

inline const glassine_tensor &itemAt(const glassine_list &list, size_t index) {
  const Rope *rope = Rope::of(list);
  if (!rope)
    return list.items[index];
  size_t split = rope->left->count;
  return index < split ? itemAt(*rope->left, index) : itemAt(*rope->right, index - split);
}

template <typename Visit>
void forEachItem(const glassine_list &list, const Visit &visit) {
  if (const Rope *rope = Rope::of(list)) {
    forEachItem(*rope->left, visit);
    forEachItem(*rope->right, visit);
  } else {
    for (const glassine_tensor &item : std::span(list.items, list.count))
      visit(item);
  }
}

} // namespace glassine::runtime
