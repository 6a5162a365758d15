// One register-tiled loop nest serves matrix products and convolutions:
//
//   for each batch, block of rows, panel of columns:      a unit
//     pack the rows, if the schedule says so and the thread has not yet for this block
//     pack or convert the panel, unless the compiler did
//     for each tile of rows in the block:
//       tile = what the zero points contribute, or 0
//       for each tap, k:  tile += left[rows, tap, k] * panel[tap, k, :]
//       apply the epilogue and store
//
// Each accumulator stays in its register from the start to the epilogue, unless the sum is so long
// that it needs blocks to stay accurate.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Generator.h"
#include "codegen/generators/common/PackedRows.h"
#include "codegen/generators/common/Streams.h"
#include "codegen/generators/common/Tile.h"
#include "codegen/generators/common/WeightPanels.h"
#include "ir/ops/OpRoles.h"
#include "plan/Tiles.h"
#include "support/Error.h"

namespace glassine {

/// How many tiles ahead a stream is fetched, and how many times its depth a row's stride may be for
/// all the lines between two rows to be worth fetching.
constexpr int64_t tilesAhead = 2, maxFetchedGap = 2;

namespace {
class ContractionGenerator : public Generator {
public:
  ContractionGenerator(Kernel &kernel, ContractionSchedule schedule)
      : Generator(kernel), schedule(schedule), problem(Contraction::of(kernel.anchor)),
        operands(kernel, problem, schedule), weights(kernel, operands, problem, schedule),
        tile(schedule.getTile()), dtype(operands.dot.sum), width(schedule.getLanes()),
        panelWidth(tile.vectors * width), rowPanels(schedule.getRowPanels()), panels(weights.count),
        rowTiles(ceilDiv(problem.rows, tile.rows)), blocks(ceilDiv(rowTiles, schedule.getBlock())),
        movedRows(schedule.getShortTiles() ? rowsMovedToLastTile(tile, problem.rows) : 0) {
    if (schedule.getRows() != RowSource::InPlace)
      packedRows.emplace(kernel, operands, problem, schedule,
                         min(schedule.getBlock(), rowTiles) * tile.rows);
    if (schedule.getEpilogueLoop())
      tileCopy = kernel.scratch(dtype, tile.rows * panelWidth);
    if (rowPanels != 0)
      rowCopy = kernel.scratch(dtype, rowPanels * panelWidth);
  }

  Dim unitCount() const override { return problem.batches * blocks * panels; }

  std::string handicap() const override {
    constexpr int64_t shortSum = 32;
    if (std::string idle = idleLanes(problem.columns, width); !idle.empty())
      return idle;
    if (!kernel.panels && problem.rows != 1)
      return "weights that are packed anew in each run";
    if (provablyAtMost(operands.sumLength, shortSum))
      return format("sums of only {0} terms", operands.sumLength);
    return packedRows ? "rows that are copied before they are multiplied" : "";
  }

  void emitUnit(Index unit, Index firstUnit) override {
    SmallVector<Index> at = unflatten(emit, unit, {problem.batches, blocks, panels});
    auto tileAt = [&](Index block) { return block * emit.dim(rowTiles) / emit.dim(blocks); };
    Index firstTile = tileAt(at[1]), endTile = tileAt(at[1] + 1);
    if (packedRows) {
      blockStart = startOf(firstTile);
      emit.when(emit.less(min(at[2], unit - firstUnit), 1), [&] {
        packedRows->pack(at[0], blockStart, startOf(endTile - 1) + tile.rows - blockStart);
      });
    }
    auto inTiles = [&] {
      forPanel(at[0], at[2], [&](const Panel &panel) {
        multiplyBlock(weights.prepared(panel), firstTile, endTile);
      });
    };
    if (rowPanels == 0)
      return inTiles();
    // For a single row, the first unit of each whole group of panels does the work of all.
    Dim grouped = floorDiv(problem.columns, rowPanels * panelWidth) * rowPanels;
    auto inGroups = [&] {
      emit.when(emit.less(at[2] % rowPanels, 1), [&] { multiplyRow(at[0], at[2]); });
    };
    if (problem.rows == 1 && grouped == panels)
      return inGroups();
    emit.when(emit.both(emit.less(emit.dim(problem.rows), 2), emit.less(at[2], emit.dim(grouped))),
              inGroups, inTiles);
  }

private:
  using Tap = Operands::Tap;

  /// Part of the next panel, to fetch while a tile is computed.
  struct Prefetch {
    Index start, perStep;
  };

  /// Generates the whole panel and the narrower last one separately, so that only it has masks.
  void forPanel(Index batch, Index number, function_ref<void(const Panel &)> body) {
    Dim rest = floorMod(problem.columns, panelWidth);
    auto whole = [&] { body({batch, number, SmallVector<Lanes>(tile.vectors, {width, nullptr})}); };
    auto last = [&] {
      Panel panel{batch, number, {}};
      for (int64_t v = 0; v < ceilDiv(rest, width).constant().value_or(tile.vectors); ++v)
        panel.vectors.push_back(emit.firstLanes(emit.dim(rest - v * width), width));
      body(panel);
    };
    if (rest == 0)
      whole();
    else if (rest == problem.columns)
      last();
    else
      emit.when(emit.less(number, emit.dim(floorDiv(problem.columns, panelWidth))), whole, last);
  }

  /// Runs `body` unless vector `v` of the panel is wholly past the last column.
  void ifUsed(const Panel &panel, int64_t v, function_ref<void()> body) {
    if (v == 0 || !panel.vectors[v].mask || problem.columns.isConstant())
      body();
    else
      emit.when(emit.less(weights.columnOf(panel, v), emit.dim(problem.columns)), body);
  }

  Point resultAt(const Panel &panel, const Point &row, int64_t v) {
    return operands.result(row, panel.batch, weights.columnOf(panel, v), panel.vectors[v]);
  }

  /// The first row of the tile with that number.
  Index startOf(Index number) {
    return number * tile.rows - max(number - emit.dim(rowTiles - 2), 0) * emit.dim(movedRows);
  }

  void multiplyBlock(const Panel &panel, Index firstTile, Index endTile) {
    Dim rest = floorMod(problem.rows, tile.rows);
    int64_t shortRows = shortTileRows(tile);
    bool mayEndShort = schedule.getShortTiles() && rest != 0 && shortRows < tile.rows &&
                       !provablyAtMost(shortRows + 1, rest);
    bool mayEndRagged = rest != 0 && !(mayEndShort && provablyAtMost(rest, shortRows));

    // The next panel is spread over this block's tiles, at no more than a line for each iteration.
    int64_t iterationBytes = byteWidth(dtypeOf(kernel.anchor->getOperand(1))) * operands.dot.group *
                             schedule.getUnrolling();
    Index perStep = min((panelWidth - 1) / max(endTile - firstTile, 1) + 1,
                        costs::cacheLineBytes / iterationBytes);
    emit.loop(firstTile, endTile, 1, [&](Index number) {
      std::optional<Prefetch> prefetch;
      if (schedule.getPrefetch())
        prefetch = {(number - firstTile) * emit.dim(operands.paddedLength) * perStep, perStep};
      Index row = startOf(number);
      auto tall = [&] { multiplyTile(panel, row, tile.rows, mayEndRagged, prefetch); };
      auto last = [&] {
        multiplyTile(panel, row, shortRows, rest + movedRows != shortRows, prefetch);
      };
      if (mayEndShort)
        emit.when(emit.less(row + shortRows, min(startOf(number + 1), emit.dim(problem.rows))),
                  tall, last);
      else
        tall();
    });
  }

  /// If `ragged`, the tile may have rows past the last. They repeat it, and are not stored.
  void multiplyTile(const Panel &panel, Index firstRow, int64_t height, bool ragged,
                    const std::optional<Prefetch> &prefetch) {
    auto vectors = std::ssize(panel.vectors);
    std::vector<Point> rows;
    for (int64_t r = 0; r < height; ++r) {
      Index row = ragged && r > 0 ? min(firstRow + r, emit.dim(problem.rows - 1)) : firstRow + r;
      rows.push_back(r == 0 ? operands.row(panel.batch, row) : rows.back().steppedTo(row));
    }
    if (schedule.getStream())
      fetchAhead(panel, rows);
    SmallVector<Number> sums = sumTile(panel, firstRow, rows, schedule.getUnrolling(), prefetch);

    auto sumAt = [&](int64_t r, int64_t v) { return sums[r * vectors + v]; };
    if (tileCopy)
      return finishInLoop(panel, firstRow, height, sumAt);
    for (int64_t r = 0; r < height; ++r) {
      auto finish = [&] { finishRow(panel, rows[r], [&](int64_t v) { return sumAt(r, v); }); };
      if (ragged && r > 0)
        emit.when(emit.less(firstRow + r, emit.dim(problem.rows)), finish);
      else
        finish();
    }
  }

  /// Fetches what a later tile will read and write.
  void fetchAhead(const Panel &panel, ArrayRef<Point> rows) {
    int64_t rowsAhead = tilesAhead * tile.rows, axis = problem.rowAxes.back();
    for (const Point &row : rows)
      fetchResults(kernel, resultAt(panel, row, 0), problem.columnAxis,
                   std::ssize(panel.vectors) * width, axis, rowsAhead);
    TensorAccess input = kernel.source(kernel.anchor->getOperand(0));
    WindowAttr window = windowOf(kernel.anchor);
    Dim stride =
        input.strides().end()[axis - std::ssize(shape)] * (window ? window.getStrides().back() : 1);
    if (!kernel.hasContiguousRows || !provablyAtMost(stride, maxFetchedGap * problem.depth))
      return;
    // Each panel's tile takes a share of the lines.
    int64_t line = costs::cacheLineBytes / byteWidth(input.dtype());
    Index share = emit.dim(ceilDiv(ceilDiv(stride * tile.rows, line), max(panels, 1)) * line);
    Index first = emit.dim(stride * rowsAhead) + panel.number * share;
    Value start = operands.leftRow(rows.front(), {lastTapOf(kernel.anchor), 0}).buffer;
    emit.loop(first, first + share, line, [&](Index offset) { emit.prefetch(start, offset); });
  }

  /// The tile's sums before any product. For integers a and b, with zero points za and zb:
  ///   sum((a - za) (b - zb))  =  sum(a b) - za sum(b) - zb sum(a - za)
  SmallVector<Number> startTile(const Panel &panel, Index firstRow, ArrayRef<Point> rows) {
    Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
    auto vectors = std::ssize(panel.vectors);
    SmallVector<Number> sums(rows.size() * vectors, zero);
    if (!isIntegerProduct(kernel.anchor))
      return sums;
    auto zeroPointAt = [&](const Point &point, size_t side, DType packed) {
      Number own = Elements(kernel, point).of(zeroPointsOf(kernel.anchor)[side]);
      return packedAs(packed, own).to(dtype).splat(width);
    };
    for (int64_t r = 0; r < std::ssize(rows); ++r) {
      Number ofRow = zeroPointAt(rows[r], 0, operands.dot.left);
      for (int64_t v = 0; v < vectors; ++v)
        sums[r * vectors + v] = weights.zeroPointTerm(panel, v, ofRow);
      if (!schedule.getRowSums())
        continue;
      Number terms(emit, DType::I64, emit.sequence(emit.dim(operands.sumLength), 0, width));
      Number rowSum =
          packedRows->sum(firstRow - blockStart + r).splat(width) - ofRow * terms.to(dtype);
      for (int64_t v = 0; v < vectors; ++v) {
        Number &sum = sums[r * vectors + v];
        sum = sum - zeroPointAt(resultAt(panel, rows[r], v), 1, operands.dot.right) * rowSum;
      }
    }
    return sums;
  }

  SmallVector<Number> sumTile(const Panel &panel, Index firstRow, ArrayRef<Point> rows,
                              int64_t unrolling, const std::optional<Prefetch> &prefetch) {
    SmallVector<Number> start = startTile(panel, firstRow, rows);
    const Dot &dot = operands.dot;
    // Packed rows have no taps: `tap` is then null, and `k` runs over the whole sum.
    auto addTerms = [&](const Tap *tap, const Values &before) {
      SmallVector<Address> starts;
      for (int64_t r = 0; r < std::ssize(rows); ++r)
        starts.push_back(tap ? operands.leftRow(rows[r], *tap)
                             : packedRows->row(firstRow - blockStart + r));
      auto termAt = [&](Index k) { return tap ? operands.termAt(*tap, k) : operands.termAt(k); };
      auto left = [&](int64_t r, Index k) {
        return tap ? operands.left(starts[r], panel.batch, k, {dot.group, nullptr}).to(dot.left)
                   : packedRows->read(starts[r], k);
      };
      auto right = [&](Index k, int64_t v) { return weights.read(panel, termAt(k), v); };
      auto fetch = [&](Index k) {
        if (prefetch)
          weights.prefetchNext(panel, prefetch->start + termAt(k).position * prefetch->perStep);
      };
      SmallVector<Number> sums = accumulate(
          kernel, {std::ssize(rows), std::ssize(panel.vectors)}, numbersLike(start.front(), before),
          tap ? problem.depth : operands.paddedLength, unrolling, {left, right, fetch, dot.kind});
      if (dot.kind == DotKind::ShortSums)
        addCorrections(panel, sums, left);
      return valuesOf(sums);
    };
    return numbersLike(start.front(),
                       packedRows ? addTerms(nullptr, valuesOf(start))
                                  : operands.sumOverTaps(valuesOf(start),
                                                         [&](const Tap &tap, const Values &before) {
                                                           return addTerms(&tap, before);
                                                         }));
  }

  /// Only a single row spans several panels, so each panel's sums follow one another.
  void addCorrections(const Panel &all, llvm::MutableArrayRef<Number> sums,
                      function_ref<Number(int64_t, Index)> left) {
    auto vectors = std::ssize(all.vectors);
    Tile part{std::ssize(sums) / vectors, std::min(vectors, tile.vectors)};
    for (int64_t number = 0; number < vectors / part.vectors; ++number) {
      llvm::MutableArrayRef<Number> own =
          sums.slice(number * part.vectors, part.rows * part.vectors);
      auto addOne = [&](Index position, WeightPanels::Weights moved, const Values &before) {
        SmallVector<Number> partials = numbersLike(own.front(), before);
        addSteps(kernel, part, partials, position, 1,
                 {left, [&](Index, int64_t v) { return moved(v); }, nullptr, operands.dot.kind});
        return valuesOf(partials);
      };
      Values after =
          weights.forEachCorrection({all.batch, all.number + number, {}}, valuesOf(own), addOne);
      llvm::copy(numbersLike(own.front(), after), own.begin());
    }
  }

  void multiplyRow(Index batch, Index firstPanel) {
    Point row = operands.row(batch, 0);
    int64_t vectors = rowPanels * tile.vectors;
    SmallVector<Number> sums =
        sumTile({batch, firstPanel, SmallVector<Lanes>(vectors, {width, nullptr})}, 0, row,
                operands.dot.kind == DotKind::Fma ? 1 : schedule.getUnrolling(), std::nullopt);
    for (int64_t v = 0; v < vectors; ++v)
      sums[v].write({.buffer = rowCopy, .offset = v * width}, {width, nullptr});
    emit.loop(0, vectors * width, width, [&](Index lane) {
      Lanes all{width, nullptr};
      sink.put(operands.result(row, batch, firstPanel * panelWidth + lane, all),
               Number::read(emit, {.buffer = rowCopy, .offset = lane}, dtype, all));
    });
  }

  void finishRow(const Panel &panel, const Point &row, function_ref<Number(int64_t)> sumAt) {
    for (int64_t v = 0; v < std::ssize(panel.vectors); ++v) {
      ifUsed(panel, v, [&] { sink.put(resultAt(panel, row, v), sumAt(v)); });
    }
  }

  void finishInLoop(const Panel &panel, Index firstRow, int64_t height,
                    function_ref<Number(int64_t, int64_t)> sumAt) {
    auto slot = [&](Index r, int64_t v) -> Address {
      return {.buffer = tileCopy, .offset = r * panelWidth + v * width};
    };
    for (int64_t r = 0; r < height; ++r)
      for (int64_t v = 0; v < std::ssize(panel.vectors); ++v)
        sumAt(r, v).write(slot(r, v), {width, nullptr});
    auto saved = [&](Index r, int64_t v) {
      return Number::read(emit, slot(r, v), dtype, {width, nullptr});
    };
    Index count = min(emit.dim(problem.rows) - firstRow, height);
    if (panel.vectors.back().mask)
      return emit.loop(0, count, 1, [&](Index r) {
        finishRow(panel, operands.row(panel.batch, firstRow + r),
                  [&](int64_t v) { return saved(r, v); });
      });
    int64_t together = std::max<int64_t>(costs::vectorsInFlight / std::ssize(panel.vectors), 1);
    emit.loop(0, count, together, [&](Index first) {
      std::vector<Sink::Result> results;
      for (int64_t number = 0; number < together; ++number) {
        // Rows past the last repeat it.
        Index r = number == 0 ? first : min(first + number, count - 1);
        Point row = operands.row(panel.batch, firstRow + r);
        for (int64_t v = 0; v < std::ssize(panel.vectors); ++v)
          results.push_back({resultAt(panel, row, v), saved(r, v)});
      }
      sink.put(results);
    });
  }

  ContractionSchedule schedule;
  Contraction problem;
  Operands operands;
  WeightPanels weights;
  std::optional<PackedRows> packedRows;
  Tile tile;
  DType dtype;
  int64_t width, panelWidth, rowPanels;
  Dim panels, rowTiles, blocks, movedRows;
  /// The first row that is packed.
  Index blockStart;
  /// Scratch memory for a finished tile, and for a single row.
  Value tileCopy, rowCopy;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, ContractionSchedule schedule) {
  return std::make_unique<ContractionGenerator>(kernel, schedule);
}

} // namespace glassine
