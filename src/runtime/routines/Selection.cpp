// Routines that choose elements. They return positions, and leave moving the elements to a gather.

#include "runtime/routines/Support.h"

#include <cstring>

using namespace glassine::runtime;

namespace {
/// The lowest key is the best, and of equal keys the earliest.
struct Ranked {
  uint64_t key;
  int64_t position;

  bool operator<(const Ranked &other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

struct Box {
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
};
} // namespace

/// Puts the best `k` of `count` elements at the front of `room`, in order. Whenever the room is
/// full, all but the best `k` go, and those set the bar for the rest, so the search takes linear
/// time.
template <bool IsLargest, typename T>
static void findBest(const T *first, int64_t stride, int64_t count, int64_t k,
                     std::span<Ranked> room) {
  auto end = room.begin();
  for (int64_t position = 0; position < count; ++position) {
    uint64_t key = sortKey(first[position * stride]);
    *end++ = {IsLargest ? ~key : key, position};
    if (end == room.end()) {
      std::nth_element(room.begin(), room.begin() + (k - 1), end);
      end = room.begin() + k;
    }
    // Most elements are passed over here, without a key. A NaN on either side never is.
    if (position + 1 >= std::ssize(room)) {
      T bar = first[room[k - 1].position * stride];
      auto loses = [&](T x) { return IsLargest ? x <= bar : x >= bar; };
      while (position + 1 < count && loses(first[(position + 1) * stride]))
        ++position;
    }
  }
  if (end - room.begin() > k)
    std::nth_element(room.begin(), room.begin() + (k - 1), end);
  std::sort(room.begin(), room.begin() + k);
}

/// numbers [axis, k, whether the largest are wanted] -> int64 positions along the axis
GLASSINE_ROUTINE(top_k) {
  int64_t axis = call.integers[0], k = call.integers[1];
  std::vector<int64_t> shape(call.shape(0).begin(), call.shape(0).end());
  int64_t extent = shape[axis], inner = productOf(call.shape(0).subspan(axis + 1));
  if (k < 0 || k > extent)
    refuse("K is ", k, ", but the axis has size ", extent);
  shape[axis] = k;
  std::span<int64_t> positions = call.result<int64_t>(0, shape);
  if (positions.empty())
    return;
  visitNumbers(call.operands[0], [&]<typename T>() {
    auto selectRow = [&](int64_t row, std::span<Ranked> room) {
      int64_t outer = row / inner, offset = row % inner;
      const T *first = &call.operand<T>(0)[outer * extent * inner + offset];
      (call.integers[2] ? findBest<true, T> : findBest<false, T>)(first, inner, extent, k, room);
      for (int64_t i = 0; i < k; ++i)
        positions[(outer * k + i) * inner + offset] = room[i].position;
    };
    forEachTask<Ranked>(call, std::ssize(positions) / k, extent, std::min(2 * k, extent) + 8,
                        selectRow);
  });
}

/// bool -> int64[rank, count] coordinates
GLASSINE_ROUTINE(non_zero) {
  auto flags = call.operand<uint8_t>(0);
  auto shape = call.shape(0);
  int64_t rank = std::ssize(shape), count = std::ssize(flags) - std::ranges::count(flags, 0);
  std::span<int64_t> coordinates = call.result<int64_t>(0, {rank, count});
  if (coordinates.empty())
    return;
  int64_t width = shape.back(), found = 0;
  int64_t *columns = &coordinates[(rank - 1) * count];
  for (int64_t row = 0; found < count; ++row) {
    int64_t first = found;
    // Writing every column and keeping only some needs no branch on the data.
    for (int64_t column = 0; column < width && found < count; ++column) {
      columns[found] = column;
      found += flags[row * width + column] != 0;
    }
    for (int64_t axis = rank - 2, rest = row; axis >= 0 && found > first; rest /= shape[axis--])
      std::fill_n(&coordinates[axis * count + first], found - first, rest % shape[axis]);
  }
}

template <typename T>
static bool precedes(T a, T b) {
  if constexpr (std::is_pointer_v<T>)
    return std::strcmp(a, b) < 0;
  else
    return sortKey(a) < sortKey(b);
}

/// numbers or strings [rows, width] [whether to sort] -> int64 of each: the first row of each group
/// of equal ones, the group of each row, the size of each group
GLASSINE_ROUTINE(unique) {
  int64_t rows = call.shape(0)[0], width = call.shape(0)[1];
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::span<const int64_t>> groups;
  auto findGroups = [&]<typename T>() {
    auto rowAt = [&](int64_t row) { return call.operand<T>(0).subspan(row * width, width); };
    auto isBefore = [&](int64_t a, int64_t b) {
      return std::ranges::lexicographical_compare(rowAt(a), rowAt(b),
                                                  [](T x, T y) { return precedes(x, y); });
    };
    std::ranges::stable_sort(order, isBefore);
    for (int64_t start = 0, end = 1; end <= rows; ++end) {
      if (end == rows || isBefore(order[start], order[end])) {
        groups.emplace_back(&order[start], end - start);
        start = end;
      }
    }
  };
  if (call.operands[0].dtype == GLASSINE_STRING)
    findGroups.operator()<const char *>();
  else
    visitNumbers(call.operands[0], findGroups);
  if (!call.integers[0])
    std::ranges::sort(groups, {}, [](auto group) { return group.front(); });

  int64_t count = std::ssize(groups);
  auto firsts = call.result<int64_t>(0, {count}), groupOfRow = call.result<int64_t>(1, {rows}),
       sizes = call.result<int64_t>(2, {count});
  for (int64_t group = 0; group < count; ++group) {
    firsts[group] = groups[group].front();
    sizes[group] = std::ssize(groups[group]);
    for (int64_t row : groups[group])
      groupOfRow[row] = group;
  }
}

//===--- Non-maximum suppression ------------------------------------------------------------===//

static Box boxOf(const float *numbers, bool isCentered) {
  float a = numbers[0], b = numbers[1], c = numbers[2], d = numbers[3];
  if (isCentered)
    return {b - d / 2, a - c / 2, b + d / 2, a + c / 2};
  return {std::min(a, c), std::min(b, d), std::max(a, c), std::max(b, d)};
}

/// Whether the intersection over the union is above `limit`.
static bool overlaps(const Box &a, const Box &b, float limit) {
  float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  float shared = height * width;
  // Testing each side on its own would be two unpredictable branches.
  return std::min(height, width) > 0 && shared / (a.area() + b.area() - shared) > limit;
}

/// float32 boxes[batch, n, 4], float32 scores[batch, class, n], int64 most for a class, float32
/// greatest overlap, perhaps a float32 score to exceed [whether boxes are centred] -> int64[count,
/// 3]
GLASSINE_ROUTINE(non_max_suppression) {
  int64_t classes = call.shape(1)[1], count = call.shape(1)[2];
  int64_t most = std::clamp<int64_t>(call.operand<int64_t>(2)[0], 0, count);
  int64_t lists = most == 0 ? 0 : call.shape(1)[0] * classes;
  float limit = call.operand<float>(3)[0];
  if (!(limit >= 0 && limit <= 1))
    refuse("'iou_threshold' must be from 0 to 1");
  const float *floor = call.operands.size() > 4 ? call.operand<float>(4).data() : nullptr;

  std::vector<Box> boxes(call.operand<float>(0).size() / 4);
  for (size_t i = 0; i < boxes.size(); ++i)
    boxes[i] = boxOf(&call.operand<float>(0)[4 * i], call.integers[0]);
  std::vector<int64_t> kept(lists * most), keptCounts(lists);
  forEachTask<Ranked>(call, lists, 8 * count, count, [&](int64_t list, std::span<Ranked> heap) {
    const Box *own = &boxes[list / classes * count];
    const float *scores = &call.operand<float>(1)[list * count];
    auto end = heap.begin();
    for (int64_t i = 0; i < count; ++i)
      if (!floor || scores[i] > *floor)
        *end++ = {~sortKey(scores[i]), i};
    // A heap sorts only as far as it is read.
    auto isWorse = [](const Ranked &a, const Ranked &b) { return b < a; };
    std::make_heap(heap.begin(), end, isWorse);
    int64_t *chosen = &kept[list * most], taken = 0;
    while (end != heap.begin() && taken < most) {
      std::pop_heap(heap.begin(), end--, isWorse);
      const Box &box = own[end->position];
      if (std::none_of(chosen, chosen + taken,
                       [&](int64_t better) { return overlaps(own[better], box, limit); }))
        chosen[taken++] = end->position;
    }
    keptCounts[list] = taken;
  });

  int64_t total = std::reduce(keptCounts.begin(), keptCounts.end());
  auto next = call.result<int64_t>(0, {total, 3}).begin();
  for (int64_t list = 0; list < lists; ++list)
    for (int64_t box : std::span(kept).subspan(list * most, keptCounts[list]))
      for (int64_t coordinate : {list / classes, list % classes, box})
        *next++ = coordinate;
}
