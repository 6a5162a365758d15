// A product with weights that are quantised in blocks, and stay so in memory:
//
//   for each tile of rows, if the schedule says so:       a unit
//     round the rows to int8, in memory that all threads share
//   for each block of rows, panel of columns:             a unit
//     for each tile of rows in the block:
//       for each chunk of the sum:  tile += dot(rows, codes) * the row's scale * the column's
//       apply the epilogue and store
//
// Without that rounding, the panel is decoded to floats: once into scratch memory for many rows,
// and in registers for a single one.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Generator.h"
#include "codegen/generators/common/LongSums.h"
#include "codegen/generators/common/Tile.h"
#include "ir/ops/Dots.h"
#include "ir/ops/OpRoles.h"

namespace glassine {

/// The inputs that share a scale once they are rounded, which divides every block size. With 32,
/// many rows go faster, but an outlier coarsens twice as many, and SmolLM2's KL divergence is 80%
/// more.
constexpr int64_t chunk = 16;
/// How far ahead of a single row its codes are fetched, in bytes. Less leaves memory idle.
constexpr int64_t codePrefetchDistance = 8192;
/// The partial sums for each vector of a single row of floats, so that none waits for its last
/// step.
constexpr int64_t chainsPerVector = 4;

namespace {
class BlockwiseGenerator : public Generator {
public:
  BlockwiseGenerator(Kernel &kernel, BlockwiseSchedule schedule)
      : Generator(kernel), op(cast<BlockMatMulOp>(kernel.anchor)), dot(Dot::of(schedule.getDot())),
        tile(schedule.getTile()), width(schedule.getLanes()), panelWidth(tile.vectors * width),
        bits(op.getBits()), perWord(32 / bits), blockSize(blockSizeOf(op)),
        blocks(shapeOf(op.getCodes())[1].constantTerm()), chunks(blocks * blockSize / chunk),
        depth(depthOf(op).constantTerm()), columns(shape.back().constantTerm()),
        panels(llvm::divideCeilSigned(columns, panelWidth)),
        blockRows(schedule.getBlock() * tile.rows), rows(product(shape.drop_back())),
        grain(schedule.getGrain()), lhs(kernel.source(op.getLhs())),
        codes(kernel.source(op.getCodes()).atOffset(0).buffer),
        zero(Number::constant(emit, Tensor::scalar(DType::F32, 0), width)),
        results(kernel.scratch(DType::F32, tile.rows * panelWidth)) {
    if (dot.kind == DotKind::Fma) {
      decoded = kernel.scratch(DType::F32, blocks * blockSize * panelWidth);
      return;
    }
    Dim tiles = ceilDiv(rows, tile.rows);
    rounded = kernel.sharedScratch(DType::I8, tiles * tile.rows * roundedStride());
    factors = kernel.sharedScratch(DType::F32, rows * 2 * chunks);
    roundingTasks = ceilDiv(tiles, grain);
  }

  std::optional<Rewrite> approximation() const override {
    return dot.kind == DotKind::Fma ? std::nullopt : std::optional(Rewrite::RoundActivations);
  }

  Dim unitCount() const override {
    return roundingTasks * grain + ceilDiv(rows, blockRows) * panels;
  }
  Shape barriers() const override { return rounded ? Shape{roundingTasks} : Shape(); }

  void emitUnit(Index unit, Index) override {
    if (!rounded)
      return multiplyBlock(unit);
    auto roundTile = [&] {
      firstRow = unit * tile.rows;
      emit.loop(0, min(emit.dim(rows) - firstRow, tile.rows), 1, [&](Index row) { roundRow(row); });
    };
    Index roundingUnits = emit.dim(roundingTasks * grain);
    emit.when(emit.less(unit, roundingUnits), roundTile,
              [&] { multiplyBlock(unit - roundingUnits); });
  }

private:
  void multiplyBlock(Index number) {
    panel = number % panels;
    firstRow = number / panels * blockRows;
    Index count = min(emit.dim(rows) - firstRow, blockRows);
    if (rounded)
      return forEachTile(
          count, [&](Index first, int64_t height) { return sumCodes(first, height, count); });
    auto many = [&] {
      decodePanel();
      forEachTile(count,
                  [&](Index first, int64_t height) { return sumFloats(first, height, count); });
    };
    auto single = [&] {
      keep(sumSingleRow());
      finish(0, 1);
    };
    if (depth > chainsPerVector * longestPlainSum || provablyAtMost(2, rows))
      many();
    else if (rows == 1)
      single();
    else
      emit.when(emit.less(emit.dim(rows), 2), single, many);
  }

  Lanes whole() const { return {width, nullptr}; }

  /// The start of a row of the block, in a tensor with the rows' axes and one more.
  Point rowAt(ArrayRef<Dim> own, Index row) {
    return Point(emit, own).at(axisRange(0, std::ssize(own) - 1), firstRow + row);
  }
  /// The inputs of a row from `k` on. Those past its end read as 0.
  Number inputs(const Point &row, Index k, int64_t count) {
    Lanes lanes{count, nullptr};
    if (depth % blockSize != 0)
      lanes.mask = count == 1 ? emit.less(k, depth) : emit.firstLanes(depth - k, count).mask;
    return lhs.read(row.at(std::ssize(shape) - 1, k, lanes));
  }

  /// The scales or the zero points of a vector of columns in one block.
  Number parameter(Value tensor, Index block, int64_t v) {
    if (rankOf(tensor) == 0)
      return Elements(kernel, Point(emit, {})).of(tensor).splat(width);
    Index column = panel * panelWidth + v * width;
    Address address = kernel.source(tensor).atOffset(
        (panel * blocks + block) * panelWidth + v * width, {column, block});
    address.axis = 0;
    return Number::read(emit, address, dtypeOf(tensor), whole());
  }

  /// The offset of one 32-bit word of codes for each column of a vector, in words.
  Index wordAt(Index word, int64_t v) const {
    return (panel * (blocks * blockSize / perWord) + word) * panelWidth + v * width;
  }

  /// Fetches the weights that lie a fixed distance after those for `count` inputs from `k` on.
  void prefetchAhead(Index k, int64_t count) {
    int64_t bytesPerInput = bits * panelWidth / 8;
    for (int64_t line = 0; line < count * bytesPerInput; line += costs::cacheLineBytes)
      emit.prefetch(codes, wordAt(k / perWord, 0) * 4 + (codePrefetchDistance + line));
    int64_t blocksAhead = llvm::divideCeilSigned(codePrefetchDistance, blockSize * bytesPerInput);
    for (Value tensor : {op.getScales(), op.getZeros()}) {
      int64_t perLine = costs::cacheLineBytes / byteWidth(dtypeOf(tensor));
      for (int64_t lane = 0; rankOf(tensor) > 0 && lane < panelWidth; lane += perLine)
        emit.prefetch(kernel.source(tensor).atOffset(0).buffer,
                      (panel * blocks + k / blockSize + blocksAhead) * panelWidth + lane);
    }
  }

  //===--- Tiles ----------------------------------------------------------------------------===//

  void forEachTile(Index count, function_ref<SmallVector<Number>(Index, int64_t height)> sum) {
    Extents heights{tile.rows};
    for (int64_t height : {(tile.rows + 1) / 2, int64_t{1}})
      if (height < heights.back())
        heights.push_back(height);
    emit.loop(0, count, tile.rows, [&](Index first) {
      withShortestTile(emit, heights, count - first,
                       [&](int64_t height) { keep(sum(first, height)); });
      finish(first, min(count - first, tile.rows));
    });
  }

  void keep(ArrayRef<Number> sums) {
    for (auto [number, sum] : llvm::enumerate(sums))
      sum.write({.buffer = results, .offset = static_cast<int64_t>(number) * width}, whole());
  }

  void finish(Index first, Index count) {
    emit.loop(0, count, 1, [&](Index r) {
      Point row = rowAt(shape, first + r);
      auto resultAt = [&](Index lane, Lanes lanes) -> Sink::Result {
        return {row.at(std::ssize(shape) - 1, panel * panelWidth + lane, lanes),
                Number::read(emit, {.buffer = results, .offset = r * panelWidth + lane}, DType::F32,
                             whole())};
      };
      if (columns % panelWidth == 0)
        return sink.put(llvm::map_to_vector<0>(
            llvm::seq(tile.vectors), [&](int64_t v) { return resultAt(v * width, whole()); }));
      Index left = columns - panel * panelWidth;
      emit.loop(0, min(left, panelWidth), width,
                [&](Index lane) { sink.put(resultAt(lane, emit.firstLanes(left - lane, width))); });
    });
  }

  //===--- Floats ---------------------------------------------------------------------------===//

  /// Runs `body` on each vector of the panel's weights, with its number within its word.
  using WeightBody =
      function_ref<void(Index k, int64_t field, int64_t v, const Number &, Values &)>;
  Values forEachWeight(const Values &initial, WeightBody body) {
    Value words = emit.advance(codes, 0, DType::I32);
    return emit.loop(0, blocks, 1, initial, [&](Index block, const Values &before) {
      SmallVector<Number> scales, zeros;
      for (int64_t v = 0; v < tile.vectors; ++v) {
        scales.push_back(parameter(op.getScales(), block, v).to(DType::F32));
        zeros.push_back(parameter(op.getZeros(), block, v).to(DType::I32));
      }
      return emit.loop(0, blockSize / perWord, 1, before, [&](Index own, Values carried) {
        Index word = block * (blockSize / perWord) + own;
        for (int64_t v = 0; v < tile.vectors; ++v) {
          Number all =
              Number::read(emit, {.buffer = words, .offset = wordAt(word, v)}, DType::I32, whole());
          for (int64_t field = 0; field < perWord; ++field) {
            Number code = (all >> static_cast<double>(field * bits)) & ((1 << bits) - 1);
            body(word * perWord + field, field, v, (code - zeros[v]).to(DType::F32) * scales[v],
                 carried);
          }
        }
        return carried;
      });
    });
  }

  void decodePanel() {
    forEachWeight({}, [&](Index k, int64_t, int64_t v, const Number &weights, Values &) {
      weights.write({.buffer = decoded, .offset = k * panelWidth + v * width}, whole());
    });
  }

  SmallVector<Number> sumFloats(Index first, int64_t height, Index count) {
    std::vector<Point> starts;
    starts.reserve(height);
    // Rows past the last repeat it.
    for (int64_t r = 0; r < height; ++r)
      starts.push_back(rowAt(lhs.shape(), r == 0 ? first : min(first + r, count - 1)));
    auto left = [&](int64_t r, Index k) {
      return lhs.read(starts[r].at(std::ssize(shape) - 1, k));
    };
    auto right = [&](Index k, int64_t v) {
      return Number::read(emit, {.buffer = decoded, .offset = k * panelWidth + v * width},
                          DType::F32, whole());
    };
    return accumulate(kernel, {height, tile.vectors},
                      SmallVector<Number>(height * tile.vectors, zero), depth, 2 - depth % 2,
                      {left, right});
  }

  SmallVector<Number> sumSingleRow() {
    Point row = rowAt(lhs.shape(), 0);
    Values chains =
        forEachWeight(Values(chainsPerVector * tile.vectors, zero.value()),
                      [&](Index k, int64_t field, int64_t v, const Number &weights, Values &sums) {
                        if (field == 0 && v == 0)
                          prefetchAhead(k, perWord);
                        Value &sum = sums[field % chainsPerVector * tile.vectors + v];
                        sum = inputs(row, k, 1)
                                  .splat(width)
                                  .mulAdd(weights, zero.with(sum), kernel.op.getFma())
                                  .value();
                      });
    SmallVector<Number> sums = numbersLike(zero, ArrayRef(chains).take_front(tile.vectors));
    for (int64_t number = tile.vectors; number < std::ssize(chains); ++number)
      sums[number % tile.vectors] = sums[number % tile.vectors] + zero.with(chains[number]);
    return sums;
  }

  //===--- Integers -------------------------------------------------------------------------===//
  // A chunk of a row is x = scale * q, so its product with a column is
  //   (scale * dot(q, codes) - scale * sum(q) * zero) * the column's scale.

  /// A spare cache line keeps the rows of a tile out of each other's cache sets.
  int64_t roundedStride() const { return chunks * chunk + costs::cacheLineBytes; }
  bool hasOneZero() { return rankOf(op.getZeros()) == 0; }

  /// The zero points as floats. Codes of 8 bits may have to move to become signed, and so do these.
  Number zeroPoints(Index block, int64_t v) {
    return parameter(op.getZeros(), block, v).to(DType::F32) + static_cast<double>(codeOffset());
  }
  int64_t codeOffset() const { return bits == 8 ? offsetInto(dot.right, DType::U8) : 0; }

  void roundRow(Index number) {
    Point row = rowAt(lhs.shape(), number);
    emit.loop(0, chunks, 1, [&](Index own) {
      Number x = inputs(row, own * chunk, chunk);
      // The bits of magnitudes are in their order, with NaNs last. One of those spoils the scale.
      Number greatest =
          x.apply(ScalarFn::Abs).bitCast(DType::I32).acrossLanes([](Number a, Number b) {
            return Number::apply(ScalarFn::Max, {a, b});
          });
      Number scale = greatest.bitCast(DType::F32) / INT8_MAX;
      Number steps = x.quantized(scale.splat(chunk), x.like(0), DType::I8);
      // A step takes the same field of four neighbouring bytes of codes.
      int64_t perByte = 8 / bits;
      steps
          .shuffled(chunk,
                    [&](int64_t lane) {
                      return lane / perWord * perWord + lane % 4 * perByte + lane % perWord / 4;
                    })
          .write({.buffer = rounded, .offset = (firstRow + number) * roundedStride() + own * chunk},
                 {chunk, nullptr});
      Number offset = 0 - scale * steps.to(DType::I32).acrossLanes(std::plus<>()).to(DType::F32);
      if (hasOneZero())
        offset = offset * zeroPoints(0, 0).lane(0);
      scale.write(factorAt(number, own), {});
      offset.write(factorAt(number, own, 1), {});
    });
  }

  Address factorAt(Index row, Index own, int64_t which = 0) const {
    return {.buffer = factors, .offset = ((firstRow + row) * chunks + own) * 2 + which};
  }

  /// The codes for the step at position `k` of a chunk.
  Number codesAt(Index own, int64_t k, int64_t v) {
    Index word = own * (chunk / perWord) + k / perWord;
    Number bytes = Number::read(emit, {.buffer = codes, .offset = wordAt(word, v) * 4}, DType::U8,
                                {4 * width, nullptr});
    int64_t shift = k % perWord / 4 * bits;
    if (shift > 0)
      bytes = bytes >> static_cast<double>(shift);
    if (shift + bits < 8)
      bytes = bytes & ((1 << bits) - 1);
    return (codeOffset() == 0 ? bytes : bytes ^ 0x80).bitCast(dot.right);
  }

  SmallVector<Number> sumCodes(Index first, int64_t height, Index count) {
    // Rows past the last take its factors, since what an earlier kernel left there may be denormal.
    auto numberOf = [&](int64_t r) { return r == 0 ? first : min(first + r, count - 1); };
    SmallVector<Index> numbers = llvm::map_to_vector(llvm::seq(height), numberOf);
    Number none = Number::constant(emit, Tensor::scalar(DType::I32, 0), width);
    auto addChunk = [&](Index own, Values totals) {
      if (height == 1)
        prefetchAhead(own * chunk, chunk);
      // Rows past the last are never stored, so any bytes will do for them.
      auto left = [&](int64_t r, Index k) {
        return Number::read(emit,
                            {.buffer = rounded,
                             .offset = (firstRow + first + r) * roundedStride() + own * chunk + k},
                            DType::I8, {dot.group, nullptr});
      };
      auto right = [&](Index k, int64_t v) { return codesAt(own, *k.constant(), v); };
      SmallVector<Number> dots(height * tile.vectors, none);
      addSteps(kernel, {height, tile.vectors}, dots, 0, chunk / dot.group,
               {left, right, nullptr, dot.kind});

      Index block = own / (blockSize / chunk);
      bool isFused = kernel.op.getFma();
      for (int64_t v = 0; v < tile.vectors; ++v) {
        Number ofColumn = parameter(op.getScales(), block, v).to(DType::F32);
        for (int64_t r = 0; r < height; ++r) {
          auto factor = [&](int64_t which) {
            return Number::read(emit, factorAt(numbers[r], own, which), DType::F32, {})
                .splat(width);
          };
          Number offset = hasOneZero() ? factor(1) : factor(1) * zeroPoints(block, v);
          Number sum = dots[r * tile.vectors + v].to(DType::F32).mulAdd(factor(0), offset, isFused);
          Value &total = totals[r * tile.vectors + v];
          total = sum.mulAdd(ofColumn, zero.with(total), isFused).value();
        }
      }
      return totals;
    };
    return numbersLike(
        zero, emit.loop(0, chunks, 1, Values(height * tile.vectors, zero.value()), addChunk));
  }

  BlockMatMulOp op;
  Dot dot;
  Tile tile;
  int64_t width, panelWidth, bits;
  /// The codes in 32 bits.
  int64_t perWord;
  int64_t blockSize, blocks, chunks, depth, columns, panels, blockRows;
  Dim rows, grain, roundingTasks;
  TensorAccess lhs;
  Value codes;
  Number zero;
  /// Scratch memory: a finished tile, the panel as floats, all the rows as int8, and the scale
  /// and the offset of each of their chunks.
  Value results, decoded, rounded, factors;
  /// The unit that is being emitted.
  Index panel, firstRow;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, BlockwiseSchedule schedule) {
  return std::make_unique<BlockwiseGenerator>(kernel, schedule);
}

} // namespace glassine
