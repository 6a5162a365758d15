#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

/// An ensemble of decision trees as the importer compiles it.
///
/// Every kind of test, with its rule for missing values, has become one comparison of integers. The
/// routine turns each row into a *key* for each column, and a node asks whether that is above its
/// own.
namespace glassine::runtime::forest {

template <typename T>
using Key = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

/// An integer that sorts as a float does that is not NaN. Both zeros are 0.
template <typename T>
Key<T> keyOf(T x) {
  auto bits = std::bit_cast<Key<T>>(x);
  Key<T> size = bits & std::numeric_limits<Key<T>>::max();
  return bits < 0 ? -size : size;
}

/// A feature, and where its NaNs sort. A feature that the trees treat both ways has two columns.
struct Column {
  int32_t feature, isMissingHigh;
};

/// A node is a branch's number, or -1 less a leaf's.
template <typename T>
struct Branch {
  Key<T> threshold, column;
  /// The second is for keys above the threshold.
  int32_t children[2];
};

struct Tree {
  int32_t root;
  /// The stretches of the branches and the leaves that no earlier tree has.
  int32_t firstBranch, branchCount, firstLeaf, leafCount;
  /// Whether it is small, has only those, and lists each branch before its children. Many rows can
  /// then *sweep* it: they visit every branch in turn, in the lanes of a vector.
  int32_t sweeps;
};

/// The most branches of such a tree. Beyond that, following each row's own path is faster.
constexpr int32_t maxSweptBranches = 100;

/// Leaf number n has vote number n, and then any that `next` leads to, until that is 0.
template <typename T>
struct Vote {
  T weight;
  int32_t target, next;
};

/// Numbered as in TreeEnsemble.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

} // namespace glassine::runtime::forest
