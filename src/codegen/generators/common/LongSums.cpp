#include "codegen/generators/common/LongSums.h"

namespace glassine {

/// Shorter blocks are more accurate, and spend more of the time on being added up.
constexpr int64_t termsPerBlock = 512;

Values sumInBlocks(Kernel &kernel, const SumLoop &loop, DType dtype, const Values &initial,
                   function_ref<Values(Index, Index, const Values &)> addRange) {
  Emitter &emit = kernel.emit;
  Dim terms = loop.steps * loop.termsPerStep;
  Index steps = loop.count ? *loop.count : emit.dim(loop.steps);
  if (!isFloat(dtype) || provablyAtMost(terms, loop.longest) || provablyAtMost(loop.steps, 1))
    return addRange(0, steps, initial);

  // A length that only the run knows may be short after all. Then one block has all the steps.
  Dim isLong = min(max(terms - loop.longest, 0), 1);
  Dim blockSteps = ceilDiv(termsPerBlock, max(loop.termsPerStep, 1) * loop.granule) * loop.granule;
  Index blocks = emit.dim(max(isLong * ceilDiv(loop.steps, blockSteps), 1));
  Index stepsEach = emit.dim(max(blockSteps, (1 - isLong) * loop.steps));
  if (loop.count)
    blocks = max((steps + stepsEach - 1) / stepsEach, 1);

  Lanes lanes{Emitter::widthOf(initial.front()), nullptr};
  Value totals = kernel.scratch(DType::F64, std::ssize(initial) * lanes.width);
  auto addToTotals = [&](Index block, Values sums) {
    for (auto [number, value] : llvm::enumerate(sums)) {
      Address slot{.buffer = totals, .offset = static_cast<int64_t>(number) * lanes.width};
      Number sum(emit, dtype, value);
      Number total = sum.to(DType::F64);
      total = total.with(emit.when(emit.less(0, block), {total.value()}, [&] {
        return Values{(Number::read(emit, slot, DType::F64, lanes) + total).value()};
      })[0]);
      total.write(slot, lanes);
      // The next block starts from zero, and the last one yields the total.
      value = sum.like(0).where(emit.less(block + 1, blocks), total.to(dtype)).value();
    }
    return sums;
  };
  return emit.loop(0, blocks, 1, initial, [&](Index block, const Values &before) {
    Index begin = block * stepsEach;
    Values sums = addRange(begin, min(begin + stepsEach, steps), before);
    return emit.when(emit.less(1, blocks), sums, [&] { return addToTotals(block, sums); });
  });
}

Number meanOf(Emitter &emit, const Number &total, const Dim &count) {
  DType dtype = total.dtype(), wide = isFloat(dtype) || dtype == DType::U64 ? dtype : DType::I64;
  Number divisor(emit, DType::I64,
                 emit.sequence(emit.dim(isFloat(dtype) ? count : max(count, 1)), 0, total.width()));
  return (total.to(wide) / divisor.to(wide)).to(dtype);
}

} // namespace glassine
