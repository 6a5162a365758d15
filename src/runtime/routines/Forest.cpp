#include "runtime/routines/Forest.h"

#include "runtime/memory/Memory.h"
#include "runtime/routines/Support.h"

#include <array>
#include <cmath>
#include <numeric>

using namespace glassine::runtime;
using namespace glassine::runtime::forest;

/// The rows in a vector of bytes, and in the vectors that sweep a tree together.
constexpr int64_t lanes = 16, sweptRows = 4 * lanes;

/// The walks that go side by side. More would not stay in registers.
constexpr size_t walksAtOnce = 8;

namespace {
using Bytes = int8_t __attribute__((vector_size(lanes)));
using Walks = std::array<int64_t, walksAtOnce>;

/// The memory of one thread, for a block of rows.
template <typename T>
struct Block {
  /// A column's keys lie side by side, and `stride` from the next column's.
  Key<T> *keys;
  int64_t stride;
  /// The leaf that each row has reached in the latest tree.
  Key<T> *leaves;
};

/// Each row takes its votes in the trees' order, whichever rows share its block.
template <typename T, typename Join>
class Voter {
public:
  explicit Voter(const Invocation &call)
      : features(call.shape(0)[1]), targets(call.integers[0]), columns(call.operand<Column>(1)),
        trees(call.operand<Tree>(2)), branches(call.operand<Branch<T>>(3).data()),
        votes(call.operand<Vote<T>>(4).data()) {}

  /// All the rows go through one tree while it is in the cache.
  void voteTogether(const T *rows, int64_t count, T *scores, Block<T> block) const {
    // A sweep's last rows repeat the last.
    for (int64_t row = 0; row < roundUp(count, sweptRows); ++row)
      makeKeys(rows + std::min(row, count - 1) * features, block.keys + row, block.stride);
    for (const Tree &tree : trees) {
      if (tree.sweeps) {
        for (int64_t row = 0; row < count; row += sweptRows)
          sweep(tree, block.keys + row, block.stride, block.leaves + row);
      } else {
        fetch(tree, count);
        for (int64_t row = 0; row < count; row += walksAtOnce)
          walk(tree, block.keys + row, block.stride, block.leaves + row);
      }
      for (int64_t row = 0; row < count; ++row)
        cast(block.leaves[row], scores + row * targets);
    }
  }

  /// One row goes through several trees at once.
  void voteAlone(const T *row, T *scores, Key<T> *keys) const {
    makeKeys(row, keys, 1);
    // In a register, each vote for a single target need not wait for the store of the last.
    T only = *scores;
    for (size_t first = 0; first < trees.size(); first += walksAtOnce) {
      size_t count = std::min(trees.size() - first, walksAtOnce);
      Walks nodes;
      for (size_t walk = 0; walk < walksAtOnce; ++walk)
        nodes[walk] = walk < count ? trees[first + walk].root : -1;
      walkToLeaves(nodes, [&](Key<T> column, size_t) { return keys[column]; });
      for (int64_t leaf : std::span(nodes).first(count)) {
        if (targets == 1)
          forEachVote(leaf, [&](const Vote<T> &vote) { only = Join()(only, vote.weight); });
        else
          cast(leaf, scores);
      }
    }
    if (targets == 1)
      *scores = only;
  }

private:
  void makeKeys(const T *row, Key<T> *keys, int64_t stride) const {
    constexpr Key<T> highest = std::numeric_limits<Key<T>>::max();
    for (Column column : columns) {
      T x = row[column.feature];
      Key<T> isMissing = -Key<T>{std::isnan(x)},
             missing = column.isMissingHigh ? highest : -highest;
      *keys = (keyOf(x) & ~isMissing) | (missing & isMissing);
      keys += stride;
    }
  }

  /// Reading a tree in order is much faster than missing the cache at each step.
  void fetch(const Tree &tree, int64_t rows) const {
    constexpr int64_t line = 64, branchesPerRow = 16;
    auto all = [](auto elements) {
      for (size_t at = 0; at < elements.size_bytes(); at += line)
        __builtin_prefetch(std::as_bytes(elements).data() + at, 0, 2);
    };
    if (tree.branchCount > rows * branchesPerRow)
      return;
    all(std::span(branches + tree.firstBranch, tree.branchCount));
    all(std::span(votes + tree.firstLeaf, tree.leafCount));
  }

  /// The steps of several walks overlap, and none is a jump that the CPU could guess wrong. A walk
  /// that has reached its leaf takes the further steps in the first branch, for nothing.
  template <typename KeyAt>
  void walkToLeaves(Walks &nodes, KeyAt keyAt) const {
    while (std::accumulate(nodes.begin(), nodes.end(), int64_t{-1}, std::bit_and()) >= 0) {
#pragma clang loop unroll(full)
      for (size_t walk = 0; walk < walksAtOnce; ++walk) {
        int64_t node = nodes[walk];
        const Branch<T> &branch = branches[node & ~(node >> 63)];
        int64_t child = branch.children[keyAt(branch.column, walk) > branch.threshold];
        nodes[walk] = __builtin_unpredictable(node < 0) ? node : child;
      }
    }
  }

  void walk(const Tree &tree, const Key<T> *keys, int64_t stride, Key<T> *leaves) const {
    Walks nodes;
    nodes.fill(tree.root);
    walkToLeaves(nodes, [&](Key<T> column, size_t row) { return keys[column * stride + row]; });
    std::ranges::copy(nodes, leaves);
  }

  /// Each row holds its node in a byte, as counted from the tree's own first branch or leaf.
  void sweep(const Tree &tree, const Key<T> *keys, int64_t stride, Key<T> *leaves) const {
    using Keys = Key<T> __attribute__((vector_size(lanes * sizeof(T)), aligned(sizeof(T))));
    auto own = [&](int32_t node) {
      return static_cast<int8_t>(node < 0 ? node + tree.firstLeaf : node - tree.firstBranch);
    };
    std::array<Bytes, sweptRows / lanes> nodes{};
    for (int8_t number = 0; number < static_cast<int8_t>(tree.branchCount); ++number) {
      const Branch<T> &branch = branches[tree.firstBranch + number];
      int8_t low = own(branch.children[0]), high = own(branch.children[1]);
      auto toLow = static_cast<int8_t>(number ^ low), toHigh = static_cast<int8_t>(low ^ high);
      const auto *column = reinterpret_cast<const Keys *>(keys + branch.column * stride);
      for (Bytes &node : nodes) {
        Bytes isAbove = __builtin_convertvector(*column++ > branch.threshold, Bytes);
        node ^= (node == number) & (toLow ^ (isAbove & toHigh));
      }
    }
    auto *next = reinterpret_cast<Keys *>(leaves);
    for (Bytes node : nodes)
      *next++ = __builtin_convertvector(node, Keys) - tree.firstLeaf;
  }

  template <typename Visit>
  void forEachVote(int64_t leaf, Visit visit) const {
    for (const Vote<T> *vote = votes + ~leaf;; vote = votes + vote->next) {
      visit(*vote);
      if (vote->next == 0) [[likely]]
        return;
    }
  }

  void cast(int64_t leaf, T *scores) const {
    forEachVote(leaf, [&](const Vote<T> &vote) {
      scores[vote.target] = Join()(scores[vote.target], vote.weight);
    });
  }

  int64_t features, targets;
  std::span<const Column> columns;
  std::span<const Tree> trees;
  const Branch<T> *branches;
  const Vote<T> *votes;
};
} // namespace

/// A block's keys stay in the first-level cache if its trees do. Larger trees come from further
/// away, and more rows then share that cost.
static int64_t rowsInBlock(const Invocation &call, int64_t keyBytes) {
  constexpr int64_t firstLevelBytes = 24 << 10, secondLevelBytes = 256 << 10, mostRows = 2048;
  bool areSmall = call.operands[3].bytes <= 2 * secondLevelBytes;
  int64_t fitting = (areSmall ? firstLevelBytes : secondLevelBytes) / (call.shape(1)[0] * keyBytes);
  auto threads = static_cast<int64_t>(call.threads.size());
  int64_t share = call.shape(0)[0] / (threads > 1 ? 2 * threads : 1);
  return roundUp(std::clamp<int64_t>(std::min(fitting, share), 1, mostRows), sweptRows);
}

template <typename T, typename Join>
static void voteOnRows(Invocation &call, T nothing, Join) {
  int64_t rows = call.shape(0)[0], features = call.shape(0)[1], targets = call.integers[0];
  int64_t columns = call.shape(1)[0], trees = call.shape(2)[0];
  bool isAlone = rows < lanes;
  // The spare line keeps the columns out of each other's cache sets.
  int64_t size = isAlone ? 1 : rowsInBlock(call, sizeof(T)), stride = isAlone ? 1 : size + lanes;
  Voter<T, Join> voter(call);
  std::span<T> result = call.result<T>(0, {rows, targets});
  forEachTask<Key<T>>(call, (rows + size - 1) / size, 16 * size * trees, (columns + 1) * stride,
                      [&](int64_t task, std::span<Key<T>> memory) {
                        int64_t first = task * size, count = std::min(size, rows - first);
                        const T *inputs = &call.operand<T>(0)[first * features];
                        std::span<T> scores = result.subspan(first * targets, count * targets);
                        Block<T> block{memory.data(), stride, &memory[columns * stride]};
                        std::ranges::fill(scores, nothing);
                        if (isAlone)
                          voter.voteAlone(inputs, scores.data(), block.keys);
                        else
                          voter.voteTogether(inputs, count, scores.data(), block);
                        if (std::isnan(nothing))
                          std::ranges::replace_if(
                              scores, [](T score) { return std::isnan(score); }, T(0));
                      });
}

/// floats[rows, features], then as constant tables of int32: columns, trees, branches and votes
/// [targets, `Aggregate`] -> floats[rows, targets]. An average is left as a sum. A target
/// with no vote is 0.
GLASSINE_ROUTINE(forest) {
  visitFloats(call.operands[0], [&]<typename T>() {
    auto aggregate = static_cast<Aggregate>(call.integers[1]);
    if (aggregate == Aggregate::Min)
      voteOnRows<T>(call, NAN, [](T a, T b) { return std::fmin(a, b); });
    else if (aggregate == Aggregate::Max)
      voteOnRows<T>(call, NAN, [](T a, T b) { return std::fmax(a, b); });
    else
      voteOnRows<T>(call, 0, std::plus());
  });
}
