// One register-tiled loop nest serves matrix products and convolutions:
//
//   for each batch, block of rows, panel of columns:      dealt out to threads
//     pack the panel, unless the compiler did, and widen small weights on the way
//     for each tile of rows in the block:
//       for each tap, k:  tile += left[rows, tap, k] * panel[tap, k, :]
//       apply the epilogue and store
//
// Each accumulator stays in its register from zero to the epilogue, unless the sum is so long that
// it needs blocks to stay accurate.

#include "codegen/generators/Elements.h"
#include "codegen/generators/Generators.h"
#include "codegen/generators/Iteration.h"
#include "codegen/generators/Operands.h"
#include "codegen/generators/Tile.h"
#include "codegen/generators/Weights.h"
#include "support/Error.h"

namespace glassine {

/// An epilogue of more cycles than this is not repeated for each row of a tile: the tile goes to
/// scratch memory and a loop applies it. Lower costs stores; higher costs spills and compile time.
constexpr int64_t maxUnrolledEpilogue = 12;
/// Enough units of work for threads to even out their shares.
constexpr int64_t wantedUnits = 16;
/// A single row is multiplied with this many panels at once. Memory delivers several streams faster
/// than one, and their sums do not wait for each other.
constexpr int64_t panelsPerSingleRow = 4;

namespace {
class ContractionGenerator {
public:
  explicit ContractionGenerator(Kernel &kernel)
      : kernel(kernel), emit(kernel.emit), problem(Contraction::of(kernel.anchor)),
        operands(kernel, problem), tile(tileOf(kernel.op)),
        stored(dtypeOf(kernel.anchor->getResult(0))), dtype(widened(stored)),
        width(kernel.width(dtype)), panelWidth(tile.vectors * width),
        panels(ceilDiv(problem.columns, panelWidth)), rowTiles(ceilDiv(problem.rows, tile.rows)),
        sumLength(problem.depth * problem.taps) {
    auto load = kernel.anchor->getOperand(1).getDefiningOp<LoadOp>();
    auto packed = load ? dyn_cast<PanelsAttr>(load.getLayout()) : nullptr;
    if (packed && packed.getWidth() != panelWidth)
      fail<InternalError>("the weights of kernel {0} are packed for another tile or CPU",
                          kernel.op.getSymName());
    isPacked = packed != nullptr;
    if (!isPacked && (kernel.op.getVectorized() || !load))
      panelCopy = kernel.scratch(stored, sumLength * panelWidth);
    if (tile.rows > 1 && pointwiseCycles(kernel.op) > maxUnrolledEpilogue)
      tileCopy = kernel.scratch(dtype, tile.rows * panelWidth);
    if (mayHaveSingleRow())
      rowCopy = kernel.scratch(dtype, panelsPerSingleRow * panelWidth);
  }

  void generate() {
    Dim blockTiles = tilesPerBlock(), blocks = ceilDiv(rowTiles, blockTiles);
    Dim cycles = min(blockTiles, rowTiles) * (tile.rows * tile.vectors) *
                 (floorDiv(sumLength, 2) + pointwiseCycles(kernel.op));
    kernel.parallel(problem.batches * blocks * panels, cycles, [&](Index unit) {
      SmallVector<Index> at = unflatten(emit, unit, {problem.batches, blocks, panels});
      auto startOf = [&](Index block) { return block * emit.dim(rowTiles) / emit.dim(blocks); };
      auto inTiles = [&] {
        forPanel(at[0], at[2], [&](const Panel &panel) {
          if (panelCopy)
            pack(panel);
          multiplyBlock(panel, startOf(at[1]), startOf(at[1] + 1));
        });
      };
      if (!rowCopy)
        return inTiles();
      // The first unit of each whole group of panels does the work of all.
      Dim grouped = floorDiv(problem.columns, panelsPerSingleRow * panelWidth) * panelsPerSingleRow;
      auto inGroups = [&] {
        emit.when(emit.less(at[2] % panelsPerSingleRow, 1), [&] { multiplyRow(at[0], at[2]); });
      };
      if (problem.rows == 1 && grouped == panels)
        return inGroups();
      emit.when(
          emit.both(emit.less(emit.dim(problem.rows), 2), emit.less(at[2], emit.dim(grouped))),
          inGroups, inTiles);
    });
  }

private:
  using Tap = Operands::Tap;

  struct Panel {
    Index batch, number;
    /// One for each vector. The last panel may have fewer, and some lanes off.
    SmallVector<Lanes> vectors;
  };

  /// Part of the next panel, to fetch while a tile is computed.
  struct Prefetch {
    Index start, perStep;
  };

  bool mayHaveSingleRow() const {
    ArrayRef<Dim> shape = shapeOf(kernel.anchor->getResult(0));
    return isPacked && provablyAtMost(panelsPerSingleRow * panelWidth, problem.columns) &&
           llvm::all_of(problem.rowAxes,
                        [&](int64_t axis) { return shape[axis].constant().value_or(1) == 1; }) &&
           !(isa<ConvOp>(kernel.anchor) && !shape.back().isConstant());
  }

  bool weightsStayInCache() const {
    return provablyAtMost(sumLength * problem.columns * byteWidth(stored),
                          kernel.target.cacheBytes / 4);
  }

  /// A block's rows are read again for each panel, and all the weights again for each block.
  Dim tilesPerBlock() const {
    // With little cost in rereading the weights, short blocks write whole rows while they are hot.
    if (isPacked && weightsStayInCache())
      return 2;
    Dim tileBytes = max(problem.depth, 1) * (tile.rows * byteWidth(stored));
    Dim fitting = floorDiv(kernel.target.cacheBytes / 2, tileBytes);
    Dim balanced = floorDiv(problem.batches * rowTiles * panels, wantedUnits);
    return max(min(fitting, balanced), 8);
  }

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
    if (!isPacked && !panelCopy)
      return address;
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

    Dim handedOn = rowsHandedOn(tile, problem.rows);
    auto startOf = [&](Index number) {
      return number * tile.rows - max(number - emit.dim(rowTiles - 2), 0) * emit.dim(handedOn);
    };

    // The next panel is spread over this block's tiles, at no more than a line for each iteration.
    Index perStep = min((panelWidth - 1) / max(endTile - firstTile, 1) + 1,
                        cacheLine / byteWidth(stored) / unrolling());
    emit.loop(firstTile, endTile, 1, [&](Index number) {
      std::optional<Prefetch> prefetch;
      if (isPacked && !weightsStayInCache())
        prefetch = {packedStart(panel) + emit.dim(sumLength * panelWidth) +
                        (number - firstTile) * emit.dim(sumLength) * perStep,
                    perStep};
      Index row = startOf(number);
      auto tall = [&] { multiplyTile(panel, row, tile.rows, mayEndRagged, prefetch); };
      auto last = [&] {
        multiplyTile(panel, row, shortRows, rest + handedOn != shortRows, prefetch);
      };
      if (mayEndShort)
        emit.when(emit.less(row + shortRows, min(startOf(number + 1), emit.dim(problem.rows))),
                  tall, last);
      else
        tall();
    });
  }

  /// How many steps of the sum one iteration of the innermost loop makes.
  int64_t unrolling() const {
    return kernel.op.getVectorized() ? unrollingFor(problem.depth, tile, kernel.target) : 1;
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
    Point corner = operands.result(rows[0], panel.batch, columnOf(panel, 0), {});
    Number zero = kernel.suspend(corner, Number::constant(emit, Tensor::scalar(dtype, 0), width));

    Values sums(height * vectors, zero.value());
    sums = operands.sumOverTaps(sums, &corner, [&](const Tap &tap, const Values &beforeTap) {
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
                                 problem.depth, unrolling(), {left, right, fetch, &corner}));
    });

    auto sumAt = [&](int64_t r, int64_t v) {
      return kernel.resume(corner, zero.with(sums[r * vectors + v]));
    };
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
    int64_t vectors = panelsPerSingleRow * tile.vectors;
    Values sums = operands.sumOverTaps(
        Values(vectors, zero.value()), nullptr, [&](const Tap &tap, const Values &before) {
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
      Elements(kernel, operands.result(row, batch, firstPanel * panelWidth + lane, all))
          .withAnchor(Number::read(emit, {.buffer = rowCopy, .offset = lane}, dtype, all))
          .store(kernel.stores);
    });
  }

  void finishRow(const Panel &panel, const Point &row, function_ref<Number(int64_t)> sumAt) {
    for (int64_t v = 0; v < std::ssize(panel.vectors); ++v) {
      ifUsed(panel, v, [&] {
        Point point = operands.result(row, panel.batch, columnOf(panel, v), panel.vectors[v]);
        Elements(kernel, point).withAnchor(sumAt(v)).store(kernel.stores);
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
    int64_t together = std::max<int64_t>(vectorsInFlight / std::ssize(panel.vectors), 1);
    emit.loop(0, count, together, [&](Index first) {
      std::vector<Elements> points;
      for (int64_t number = 0; number < together; ++number) {
        // Rows past the last repeat it.
        Index r = number == 0 ? first : min(first + number, count - 1);
        Point row = operands.row(panel.batch, firstRow + r);
        for (int64_t v = 0; v < std::ssize(panel.vectors); ++v)
          points
              .emplace_back(kernel,
                            operands.result(row, panel.batch, columnOf(panel, v), panel.vectors[v]))
              .withAnchor(saved(r, v));
      }
      Elements::storeTogether(points, kernel.stores);
    });
  }

  Kernel &kernel;
  Emitter &emit;
  Contraction problem;
  Operands operands;
  Tile tile;
  DType stored, dtype;
  int64_t width, panelWidth;
  Dim panels, rowTiles, sumLength;
  bool isPacked = false;
  /// Scratch memory for a panel that the compiler could not pack, a finished tile, and a single
  /// row.
  Value panelCopy, tileCopy, rowCopy;
};
} // namespace

void generateContraction(Kernel &kernel) { ContractionGenerator(kernel).generate(); }

} // namespace glassine
