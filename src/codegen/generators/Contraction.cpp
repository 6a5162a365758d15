// One register-tiled loop nest serves matrix products and convolutions:
//
//   for each batch, block of rows, panel of columns:      a unit
//     pack the panel, unless the compiler did, and dequantise small weights on the way
//     for each tile of rows in the block:
//       for each tap, k:  tile += left[rows, tap, k] * panel[tap, k, :]
//       apply the epilogue and store
//
// Each accumulator stays in its register from zero to the epilogue, unless the sum is so long that
// it needs blocks to stay accurate.

#include "codegen/generators/common/Generator.h"
#include "codegen/generators/common/Operands.h"
#include "codegen/generators/common/Tile.h"
#include "codegen/generators/common/Weights.h"
#include "plan/Tiles.h"

namespace glassine {

namespace {
class ContractionGenerator : public Generator {
public:
  ContractionGenerator(Kernel &kernel, ContractionSchedule schedule)
      : Generator(kernel), schedule(schedule), problem(Contraction::of(kernel.anchor)),
        operands(kernel, problem, schedule.getLanes()), tile(schedule.getTile()),
        stored(dtypeOf(kernel.anchor->getResult(0))), dtype(widened(stored)),
        width(schedule.getLanes()), panelWidth(tile.vectors * width),
        rowPanels(schedule.getRowPanels()), panels(ceilDiv(problem.columns, panelWidth)),
        rowTiles(ceilDiv(problem.rows, tile.rows)), blocks(ceilDiv(rowTiles, schedule.getBlock())),
        sumLength(problem.depth * problem.taps) {
    if (kernel.panelWidth == 0)
      panelCopy = kernel.scratch(stored, sumLength * panelWidth);
    if (schedule.getEpilogueLoop())
      tileCopy = kernel.scratch(dtype, tile.rows * panelWidth);
    if (rowPanels != 0)
      rowCopy = kernel.scratch(dtype, rowPanels * panelWidth);
  }

  Dim unitCount() const override { return problem.batches * blocks * panels; }

  void emitUnit(Index unit, Index) override {
    SmallVector<Index> at = unflatten(emit, unit, {problem.batches, blocks, panels});
    auto startOf = [&](Index block) { return block * emit.dim(rowTiles) / emit.dim(blocks); };
    auto inTiles = [&] {
      forPanel(at[0], at[2], [&](const Panel &panel) {
        if (panelCopy)
          pack(panel);
        multiplyBlock(panel, startOf(at[1]), startOf(at[1] + 1));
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

  struct Panel {
    Index batch, number;
    /// The lanes of each vector. The last panel may have fewer vectors, and some lanes off.
    SmallVector<Lanes> vectors;
  };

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
      emit.when(emit.less(columnOf(panel, v), emit.dim(problem.columns)), body);
  }

  Index columnOf(const Panel &panel, int64_t v) const {
    return panel.number * panelWidth + v * width;
  }

  /// The address of a vector of the panel. Packed or copied, all its lanes can be read.
  Address panelAddress(const Panel &panel, const Tap &tap, Index k, int64_t v) {
    Address address = operands.right(panel.batch, tap, k, columnOf(panel, v));
    address.stride = 1;
    address.offset = stepNumber(tap, k) * panelWidth + v * width;
    if (panelCopy)
      address.buffer = panelCopy;
    else
      address.offset = address.offset + packedStart(panel);
    return address;
  }

  Number readPanel(const Panel &panel, const Tap &tap, Index k, int64_t v) {
    return Number::read(emit, panelAddress(panel, tap, k, v), stored, {width, nullptr}).to(dtype);
  }

  Index stepNumber(const Tap &tap, Index k) { return tap.number * emit.dim(problem.depth) + k; }

  Index packedStart(const Panel &panel) {
    return (panel.batch * emit.dim(panels) + panel.number) * emit.dim(sumLength * panelWidth);
  }

  void pack(const Panel &panel) {
    operands.forEachTap({}, [&](const Tap &tap, const Values &none) {
      emit.loop(0, emit.dim(problem.depth), 1, [&](Index k) {
        for (auto [v, lanes] : llvm::enumerate(panel.vectors)) {
          auto vector = static_cast<int64_t>(v);
          Address from = operands.right(panel.batch, tap, k, columnOf(panel, vector));
          (from.buffer ? Number::read(emit, from, stored, lanes)
                       : weightsAt(kernel, from.indices, lanes))
              .write(panelAddress(panel, tap, k, vector), {width, nullptr});
        }
      });
      return none;
    });
  }

  void multiplyBlock(const Panel &panel, Index firstTile, Index endTile) {
    Dim rest = floorMod(problem.rows, tile.rows);
    int64_t shortRows = shortTileRows(tile);
    bool mayEndShort = rest != 0 && shortRows < tile.rows && !provablyAtMost(shortRows + 1, rest);
    bool mayEndRagged = rest != 0 && !(mayEndShort && provablyAtMost(rest, shortRows));

    Dim moved = rowsMovedToLastTile(tile, problem.rows);
    auto startOf = [&](Index number) {
      return number * tile.rows - max(number - emit.dim(rowTiles - 2), 0) * emit.dim(moved);
    };

    // The next panel is spread over this block's tiles, at no more than a line for each iteration.
    Index perStep = min((panelWidth - 1) / max(endTile - firstTile, 1) + 1,
                        costs::cacheLineBytes / byteWidth(stored) / schedule.getUnrolling());
    emit.loop(firstTile, endTile, 1, [&](Index number) {
      std::optional<Prefetch> prefetch;
      if (schedule.getPrefetch())
        prefetch = {packedStart(panel) + emit.dim(sumLength * panelWidth) +
                        (number - firstTile) * emit.dim(sumLength) * perStep,
                    perStep};
      Index row = startOf(number);
      auto tall = [&] { multiplyTile(panel, row, tile.rows, mayEndRagged, prefetch); };
      auto last = [&] { multiplyTile(panel, row, shortRows, rest + moved != shortRows, prefetch); };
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
      rows.push_back(operands.row(panel.batch, row));
    }
    Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);

    Values sums(height * vectors, zero.value());
    sums = operands.sumOverTaps(sums, [&](const Tap &tap, const Values &beforeTap) {
      auto leftRows =
          llvm::map_to_vector(rows, [&](const Point &row) { return operands.leftRow(row, tap); });
      auto left = [&](int64_t r, Index k) {
        return operands.left(leftRows[r], panel.batch, k).to(dtype);
      };
      auto right = [&](Index k, int64_t v) { return readPanel(panel, tap, k, v); };
      auto fetch = [&](Index k) {
        if (prefetch)
          emit.prefetch(panelAddress(panel, tap, k, 0).buffer,
                        prefetch->start + stepNumber(tap, k) * prefetch->perStep);
      };
      return valuesOf(accumulate(kernel, {height, vectors}, numbersLike(zero, beforeTap),
                                 problem.depth, schedule.getUnrolling(), {left, right, fetch}));
    });

    auto sumAt = [&](int64_t r, int64_t v) { return zero.with(sums[r * vectors + v]); };
    if (tileCopy)
      return finishInLoop(panel, firstRow, height, sumAt);
    for (int64_t r = 0; r < height; ++r) {
      auto finish = [&] {
        finishRow(panel, operands.row(panel.batch, firstRow + r),
                  [&](int64_t v) { return sumAt(r, v); });
      };
      if (ragged && r > 0)
        emit.when(emit.less(firstRow + r, emit.dim(problem.rows)), finish);
      else
        finish();
    }
  }

  void multiplyRow(Index batch, Index firstPanel) {
    Point row = operands.row(batch, 0);
    Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
    int64_t vectors = rowPanels * tile.vectors;
    Values sums = operands.sumOverTaps(
        Values(vectors, zero.value()), [&](const Tap &tap, const Values &before) {
          Address start = operands.leftRow(row, tap);
          auto left = [&](int64_t, Index k) { return operands.left(start, batch, k).to(dtype); };
          auto right = [&](Index k, int64_t v) {
            return readPanel({batch, firstPanel + v / tile.vectors, {}}, tap, k, v % tile.vectors);
          };
          return valuesOf(accumulate(kernel, {1, vectors}, numbersLike(zero, before), problem.depth,
                                     1, {left, right}));
        });
    for (int64_t v = 0; v < vectors; ++v)
      zero.with(sums[v]).write({.buffer = rowCopy, .offset = v * width}, {width, nullptr});
    emit.loop(0, vectors * width, width, [&](Index lane) {
      Lanes all{width, nullptr};
      sink.put(operands.result(row, batch, firstPanel * panelWidth + lane, all),
               Number::read(emit, {.buffer = rowCopy, .offset = lane}, dtype, all));
    });
  }

  void finishRow(const Panel &panel, const Point &row, function_ref<Number(int64_t)> sumAt) {
    for (int64_t v = 0; v < std::ssize(panel.vectors); ++v) {
      ifUsed(panel, v, [&] {
        Point point = operands.result(row, panel.batch, columnOf(panel, v), panel.vectors[v]);
        sink.put(point, sumAt(v));
      });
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
          results.push_back(
              {operands.result(row, panel.batch, columnOf(panel, v), panel.vectors[v]),
               saved(r, v)});
      }
      sink.put(results);
    });
  }

  ContractionSchedule schedule;
  Contraction problem;
  Operands operands;
  Tile tile;
  DType stored, dtype;
  int64_t width, panelWidth, rowPanels;
  Dim panels, rowTiles, blocks, sumLength;
  /// Scratch memory for a panel that the compiler could not pack, a finished tile, and a single
  /// row.
  Value panelCopy, tileCopy, rowCopy;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, ContractionSchedule schedule) {
  return std::make_unique<ContractionGenerator>(kernel, schedule);
}

} // namespace glassine
