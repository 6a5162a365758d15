#include "runtime/routines/Forest.h"

#include "runtime/routines/Support.h"

#include <array>

using namespace glassine::runtime;
using namespace glassine::runtime::forest;

/// The number of rows that walk a tree side by side, so that their loads overlap.
constexpr int64_t lanes = 8;
/// The rows that pass through one tree while it is in the cache.
constexpr int64_t rowsInBlock = 64;

/// Moves each of `nodes` down to the leaf for its row, with no branch on the data.
template <typename T>
static void walk(const Branch *branches, const T *thresholds,
                 const std::array<const T *, lanes> &rows, std::array<int32_t, lanes> &nodes) {
  for (int32_t moved = 1; moved != 0;) {
    moved = 0;
#pragma GCC unroll lanes
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const Branch &branch = branches[nodes[lane]];
      T x = rows[lane][branch.feature], threshold = thresholds[nodes[lane]];
      int outcome = (x <= threshold) * Below + (x >= threshold) * Above;
      int32_t child = branch.children[branch.test >> outcome & 1];
      moved |= child ^ nodes[lane];
      nodes[lane] = child;
    }
  }
}

/// Each row takes its votes in the trees' order, whichever rows share its block.
template <typename T, typename Join>
static void voteOnRows(Invocation &call, T nothing, Join join) {
  int64_t rows = call.shape(0)[0], features = call.shape(0)[1], targets = call.integers[0];
  auto roots = call.operand<int32_t>(1), firstVotes = call.operand<int32_t>(4);
  auto voteTargets = call.operand<int32_t>(5);
  auto weights = call.operand<T>(6);
  std::span<T> result = call.result<T>(0, {rows, targets});
  int64_t blocks = (rows + rowsInBlock - 1) / rowsInBlock;
  forEachTask(call, blocks, 16 * rowsInBlock * std::ssize(roots), [&](int64_t block) {
    int64_t first = block * rowsInBlock, count = std::min(rowsInBlock, rows - first);
    const T *inputs = &call.operand<T>(0)[first * features];
    std::span<T> scores = result.subspan(first * targets, count * targets);
    std::ranges::fill(scores, nothing);
    for (int64_t tree = 0, row = 0; tree < std::ssize(roots);) {
      std::array<const T *, lanes> laneInputs;
      std::array<T *, lanes> laneScores;
      std::array<int32_t, lanes> nodes;
      int64_t used = 0;
      for (; used < lanes && tree < std::ssize(roots); ++used) {
        laneInputs[used] = inputs + row * features;
        laneScores[used] = scores.data() + row * targets;
        nodes[used] = roots[tree];
        if (++row == count)
          row = 0, ++tree;
      }
      for (int64_t spare = used; spare < lanes; ++spare)
        laneInputs[spare] = laneInputs[0], nodes[spare] = nodes[0];
      walk(call.operand<Branch>(2).data(), call.operand<T>(3).data(), laneInputs, nodes);
      for (int64_t lane = 0; lane < used; ++lane) {
        for (int32_t vote = firstVotes[nodes[lane]]; vote < firstVotes[nodes[lane] + 1]; ++vote) {
          T &score = laneScores[lane][voteTargets[vote]];
          score = join(score, weights[vote]);
        }
      }
    }
    if (std::isnan(nothing))
      std::ranges::replace_if(scores, [](T score) { return std::isnan(score); }, T(0));
  });
}

/// floats[rows, features], then as constants: int32 roots, branches, the threshold of each, the
/// int32 first vote of each and one more, the int32 target of each vote, its weight [targets,
/// `Aggregate`] -> floats[rows, targets]. An average is left as a sum. A target with no vote is 0.
GLASSINE_ROUTINE(forest) {
  visitFloats(call.operands[0], [&]<typename T>() {
    auto aggregate = static_cast<Aggregate>(call.integers[1]);
    if (aggregate == Aggregate::Min || aggregate == Aggregate::Max)
      voteOnRows<T>(call, NAN, [=](T a, T b) {
        return aggregate == Aggregate::Min ? std::fmin(a, b) : std::fmax(a, b);
      });
    else
      voteOnRows<T>(call, 0, std::plus());
  });
}
