#include "codegen/generators/Tile.h"

#include "codegen/generators/LongSums.h"
#include "support/Error.h"

namespace glassine {

Tile tileOf(KernelOp kernel) {
  std::optional<ArrayRef<int64_t>> tile = kernel.getTile();
  if (!tile || !kernel.getVectorized())
    return {};
  if (tile->size() != 2 || llvm::any_of(*tile, [](int64_t n) { return n < 1 || n > 32; }))
    fail<InternalError>("the tile of kernel {0} must be two numbers from 1 to 32",
                        kernel.getSymName());
  return {tile->front(), tile->back()};
}

int64_t unrollingFor(const Dim &length, Tile tile, const Target &target) {
  int64_t steps = length.constant().value_or(1);
  if (steps <= 4)
    return std::max<int64_t>(steps, 1);
  // For ARM, LLVM loads a row's two steps with one instruction, and the second waits in a register.
  int64_t waiting = target.architecture == Architecture::AArch64 ? tile.rows : 0;
  bool fits = !waiting || (tile.rows + 1) * tile.vectors + 1 + waiting <= target.vectorRegisters;
  return steps % 2 == 0 && fits ? 2 : 1;
}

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
        Number sum = operands.place ? kernel.resume(*operands.place, like.with(partial))
                                    : like.with(partial);
        sum = left.mulAdd(right[v], sum, kernel.op.getFma());
        partial = (operands.place ? kernel.suspend(*operands.place, sum) : sum).value();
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
  SumLoop loop{.steps = steps, .granule = unrolling, .place = operands.place};
  return numbersLike(like, sumInBlocks(kernel, loop, like.dtype(), valuesOf(sums), addRange));
}

} // namespace glassine
