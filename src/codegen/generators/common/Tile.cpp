#include "codegen/generators/common/Tile.h"

#include "codegen/generators/common/LongSums.h"

namespace glassine {

void withShortestTile(Emitter &emit, ArrayRef<int64_t> heights, Index rows,
                      function_ref<void(int64_t height)> body) {
  if (heights.size() == 1)
    return body(heights[0]);
  emit.when(
      emit.less(heights[1], rows), [&] { body(heights[0]); },
      [&] { withShortestTile(emit, heights.drop_front(), rows, body); });
}

SmallVector<Number> accumulate(Kernel &kernel, Tile tile, ArrayRef<Number> sums, const Dim &steps,
                               int64_t unrolling, const TileOperands &operands) {
  const Number &like = sums.front();
  auto step = [&](Index k, Values &partials) {
    SmallVector<Number> right;
    for (int64_t v = 0; v < tile.vectors; ++v)
      right.push_back(operands.right(k, v));
    for (int64_t r = 0; r < tile.rows; ++r) {
      Number left = operands.left(r, k).splat(like.width());
      for (int64_t v = 0; v < tile.vectors; ++v) {
        Value &partial = partials[r * tile.vectors + v];
        partial = left.mulAdd(right[v], like.with(partial), kernel.op.getFma()).value();
      }
    }
  };
  auto addRange = [&](Index begin, Index end, const Values &before) {
    return kernel.emit.loop(begin, end, unrolling, before, [&](Index k, Values partials) {
      if (operands.prefetch)
        operands.prefetch(k);
      for (int64_t i = 0; i < unrolling; ++i)
        step(k + i, partials);
      return partials;
    });
  };
  SumLoop loop{.steps = steps, .granule = unrolling};
  return numbersLike(like, sumInBlocks(kernel, loop, like.dtype(), valuesOf(sums), addRange));
}

} // namespace glassine
