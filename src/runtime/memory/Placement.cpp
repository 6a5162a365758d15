#include "runtime/memory/Placement.h"

#include "runtime/Kernel.h"
#include "runtime/memory/Memory.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace glassine::runtime {
namespace {

/// The numbers of the buffers, ordered by `key`, then by number.
template <typename Key>
std::vector<size_t> sortedBy(std::span<const Lifetime> buffers, Key key) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(key(buffers[a]), a) < std::pair(key(buffers[b]), b);
  });
  return order;
}

struct Range {
  int64_t begin, end;
};

/// Adds to sorted ranges that do not touch, and keeps them so.
void unite(std::vector<Range> &ranges, Range added) {
  auto first = std::ranges::lower_bound(ranges, added.begin, {}, &Range::end);
  auto last = std::ranges::upper_bound(first, ranges.end(), added.end, {}, &Range::begin);
  if (first == last) {
    ranges.insert(first, added);
    return;
  }
  *first = {std::min(first->begin, added.begin), std::max(std::prev(last)->end, added.end)};
  ranges.erase(std::next(first), last);
}

/// Finds the memory that is taken at any time in an interval. It is a binary tree over the steps,
/// whose nodes unite their buffers' ranges, so that thousands side by side count as one.
class TakenMemory {
public:
  explicit TakenMemory(std::span<const Lifetime> buffers) {
    uint64_t steps = 1;
    for (const Lifetime &buffer : buffers)
      steps = std::max(steps, uint64_t{buffer.last} + 1);
    // A leaf has enough steps to hold a few buffers, even if those are rare.
    constexpr uint64_t perLeaf = 16;
    leafSteps = std::bit_ceil(perLeaf * (1 + steps / (buffers.size() + 1)));
    allSteps = std::max(std::bit_ceil(steps), leafSteps);
    nodes.resize(2 * allSteps / leafSteps);
  }

  void insert(const Lifetime &life, Range range) {
    visit(1, 0, allSteps, life, [&](Node &node, bool isCovered, Steps met) {
      unite(node.sometime, range);
      if (isCovered)
        return unite(node.throughout, range);
      bool isLeaf = &node >= &nodes[nodes.size() / 2];
      if (!isLeaf)
        return;
      auto part = std::ranges::find(node.parts, met, &Part::steps);
      unite((part == node.parts.end() ? node.parts.emplace_back(met) : *part).ranges, range);
    });
  }

  void collect(const Lifetime &life, std::vector<Range> &taken) {
    auto take = [&](const std::vector<Range> &ranges) {
      taken.insert(taken.end(), ranges.begin(), ranges.end());
    };
    visit(1, 0, allSteps, life, [&](Node &node, bool isCovered, Steps met) {
      if (isCovered)
        return take(node.sometime);
      take(node.throughout);
      for (const Part &part : node.parts)
        if (part.steps.first <= met.last && met.first <= part.steps.last)
          take(part.ranges);
    });
  }

private:
  struct Steps {
    uint64_t first, last;
    bool operator==(const Steps &) const = default;
  };

  /// What is taken for just those of a leaf's steps.
  struct Part {
    Steps steps;
    std::vector<Range> ranges;
  };

  /// A node of the tree. It knows only the buffers that no node above it has `throughout`.
  struct Node {
    std::vector<Range> sometime, throughout;
    std::vector<Part> parts;
  };

  /// Visits the nodes that meet `life`, but none below one that it covers.
  template <typename Fn>
  void visit(size_t node, uint64_t start, uint64_t count, const Lifetime &life, const Fn &fn) {
    Steps own{start, start + count - 1};
    Steps met{std::max<uint64_t>(own.first, life.first), std::min<uint64_t>(own.last, life.last)};
    if (met.first > met.last)
      return;
    fn(nodes[node], met == own, met);
    if (met == own || count == leafSteps)
      return;
    visit(2 * node, start, count / 2, life, fn);
    visit(2 * node + 1, start + count / 2, count / 2, life, fn);
  }

  uint64_t leafSteps, allSteps;
  std::vector<Node> nodes;
};

/// The start of the tightest gap between `taken` that holds `bytes`, or else the end of them all.
int64_t bestGap(std::vector<Range> &taken, int64_t bytes) {
  std::sort(taken.begin(), taken.end(), [](Range a, Range b) { return a.begin < b.begin; });
  int64_t top = 0, best = -1, bestWidth = INT64_MAX;
  for (Range range : taken) {
    int64_t width = range.begin - top;
    if (width >= bytes && width < bestWidth) {
      best = top;
      bestWidth = width;
    }
    top = std::max(top, range.end);
  }
  return best >= 0 ? best : top;
}

} // namespace

Placement placeBuffers(std::span<const Lifetime> buffers) {
  Placement placement{std::vector<int64_t>(buffers.size())};
  auto endOf = [&](size_t buffer) {
    return placement.offsets[buffer] + roundUp(buffers[buffer].bytes, bufferAlignment);
  };
  auto largestThenEarliest = [](Lifetime buffer) { return std::pair(-buffer.bytes, buffer.first); };

  TakenMemory placed(buffers);
  std::vector<Range> taken;
  for (size_t buffer : sortedBy(buffers, largestThenEarliest)) {
    if (buffers[buffer].bytes == 0)
      break;
    taken.clear();
    placed.collect(buffers[buffer], taken);
    placement.offsets[buffer] = bestGap(taken, buffers[buffer].bytes);
    placement.arenaBytes = std::max(placement.arenaBytes, endOf(buffer));
    placed.insert(buffers[buffer], {placement.offsets[buffer], endOf(buffer)});
  }
  return placement;
}

} // namespace glassine::runtime
