#include "codegen/generators/common/Tile.h"

#include "codegen/generators/common/LongSums.h"
#include "ir/ops/Dots.h"

namespace glassine {

void withShortestTile(Emitter &emit, ArrayRef<int64_t> heights, Index rows,
                      function_ref<void(int64_t height)> body) {
  if (heights.size() == 1)
    return body(heights[0]);
  emit.when(
      emit.less(heights[1], rows), [&] { body(heights[0]); },
      [&] { withShortestTile(emit, heights.drop_front(), rows, body); });
}

void addSteps(Kernel &kernel, Tile tile, llvm::MutableArrayRef<Number> sums, Index k, int64_t count,
              const TileOperands &operands) {
  int64_t group = Dot::of(operands.dot).group;
  // Short sums reach 32 bits once for all the steps.
  int64_t together = Dot::of(operands.dot).hasShortSums() ? count : 1;
  for (int64_t first = 0; first < count; first += together) {
    auto ofEachStep = [&](function_ref<Number(Index)> read) {
      return llvm::map_to_vector(llvm::seq(first, first + together),
                                 [&](int64_t step) { return read(k + step * group); });
    };
    std::vector<SmallVector<Number>> right;
    right.reserve(tile.vectors);
    for (int64_t v = 0; v < tile.vectors; ++v)
      right.emplace_back(ofEachStep([&](Index at) { return operands.right(at, v); }));
    for (int64_t r = 0; r < tile.rows; ++r) {
      auto left = ofEachStep([&](Index at) { return operands.left(r, at); });
      if (operands.dot == DotKind::Fma)
        left[0] = left[0].splat(sums.front().width());
      for (int64_t v = 0; v < tile.vectors; ++v) {
        Number &sum = sums[r * tile.vectors + v];
        sum = operands.dot == DotKind::Fma ? left[0].mulAdd(right[v][0], sum, kernel.op.getFma())
                                           : sum.plusDot(operands.dot, left, right[v]);
      }
    }
  }
}

SmallVector<Number> accumulate(Kernel &kernel, Tile tile, ArrayRef<Number> sums, const Dim &length,
                               int64_t unrolling, const TileOperands &operands,
                               std::optional<Index> count) {
  const Number &like = sums.front();
  int64_t granule = unrolling * Dot::of(operands.dot).group;
  auto addRange = [&](Index begin, Index end, const Values &before) {
    return kernel.emit.loop(begin, end, granule, before, [&](Index k, const Values &carried) {
      if (operands.prefetch)
        operands.prefetch(k);
      SmallVector<Number> partials = numbersLike(like, carried);
      addSteps(kernel, tile, partials, k, unrolling, operands);
      return valuesOf(partials);
    });
  };
  SumLoop loop{.steps = length, .granule = granule, .count = count};
  return numbersLike(like, sumInBlocks(kernel, loop, like.dtype(), valuesOf(sums), addRange));
}

} // namespace glassine
