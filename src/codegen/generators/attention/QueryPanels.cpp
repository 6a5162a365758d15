//   for each group, panel of queries, head of the group:      a unit
//     find the keys that the panel can see
//     pack those keys and their values, but for those that the thread has packed for this group
//     scores[key, :] = score(K[:, key] . Q[panel, :])
//     weights[key, :] = softmax over the keys
//     sums[column, :] = V[:, column] . weights
//     apply the epilogue and store
//
// Lanes hold queries, so that the softmax needs no sums across lanes. Packing pays because a head's
// rows often lie a power of two apart, and so push each other out of the cache.

#include "codegen/generators/attention/QueryPanels.h"

#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/LongSums.h"
#include "codegen/generators/common/Tile.h"
#include "ir/ScalarFn.h"

namespace glassine {

namespace {
class QueryPanels : public Generator {
public:
  QueryPanels(Kernel &kernel, Heads &heads, AttentionSchedule schedule, const Dim &isUsed)
      : Generator(kernel), heads(heads), schedule(schedule), dtype(heads.dtype), width(heads.width),
        tile(schedule.getTile()), panel(tile.vectors * width), isUsed(isUsed), zero(heads.zero),
        keyLength(ceilDiv(heads.depth, width) * width),
        valuesPerTile(heads.keys * tile.rows + width),
        packedQueries(kernel.scratch(dtype, heads.depth * panel)),
        packedKeys(kernel.scratch(dtype, isUsed * (heads.keys + tile.rows) * keyLength)),
        packedValues(
            kernel.scratch(dtype, isUsed * ceilDiv(heads.columns, tile.rows) * valuesPerTile)),
        packedRange(kernel.scratch(DType::I64, 2)),
        scores(kernel.scratch(dtype, isUsed * (heads.keys + tile.rows) * panel)),
        sums(kernel.scratch(dtype, (heads.columns + tile.rows) * panel)) {}

  Dim unitCount() const override { return isUsed * heads.groups * unitsPerGroup(); }

  void emitUnit(Index unit, Index firstUnit) override {
    Index perGroup = emit.dim(heads.perGroup), inGroup = unit % emit.dim(unitsPerGroup());
    head = unit / emit.dim(unitsPerGroup()) * perGroup + inGroup % perGroup;
    // The last panel starts early, so that all its lanes are real. It stores only its own.
    Index ownFirst = inGroup / perGroup * panel;
    firstQuery = min(ownFirst, emit.dim(heads.queries - panel));
    visible = heads.visibleKeys(panel, schedule.getKeyUnrolling(),
                                [&](Index lane) { return std::pair(head, firstQuery + lane); });
    packVisible(emit.less(min(inGroup, unit - firstUnit), 1));

    emit.loop(0, emit.dim(heads.depth), 1, [&](Index k) {
      for (int64_t v = 0; v < tile.vectors; ++v)
        Heads::save(packedQueries, k * panel + v * width,
                    heads.acrossQueries(head, firstQuery + v * width, k));
    });
    weighPanel(scorePanel());
    sumPanel();
    emit.loop(ownFirst, firstQuery + panel, 1, [&](Index row) {
      forEachVector(emit, heads.columns, width, [&](Index column, Lanes lanes) {
        Address across{
            .buffer = sums, .offset = column * panel + (row - firstQuery), .stride = panel};
        sink.put(heads.result(head, row, column, lanes), Number::read(emit, across, dtype, lanes));
      });
    });
  }

private:
  Dim unitsPerGroup() const { return ceilDiv(heads.queries, panel) * heads.perGroup; }

  /// Extends the packed keys to the end of the visible ones. It starts again if `isFresh`, or if
  /// those begin outside the packed ones.
  void packVisible(Value isFresh) {
    auto remember = [&](int64_t bound, Index key) {
      Heads::save(packedRange, bound, {emit, DType::I64, emit.sequence(key, 0, 1)});
    };
    auto recall = [&](int64_t bound) {
      Address slot{.buffer = packedRange, .offset = bound};
      return emit.index(Number::read(emit, slot, DType::I64, {}).value());
    };
    auto restart = [&] { remember(0, visible.first), remember(1, visible.first); };
    emit.when(isFresh, restart);
    emit.when(emit.less(min(visible.first - recall(0), recall(1) - visible.first), 0), restart);
    Index begin = recall(1), end = visible.first + visible.count;
    emit.when(emit.less(begin, end), [&] {
      packKeys(begin, end);
      packValues(begin, end);
      remember(1, end);
    });
  }

  void packKeys(Index begin, Index end) {
    // The last tile may reach past the end. Rows past the last key repeat it.
    emit.loop(begin, end + (tile.rows - 1), 1, [&](Index key) {
      heads.prefetchKey(head, key + tile.rows);
      Index source = min(key, emit.dim(heads.keys - 1));
      forEachVector(emit, heads.depth, width, [&](Index k, Lanes lanes) {
        Heads::save(packedKeys, key * emit.dim(keyLength) + k, heads.key(head, source, k, lanes));
      });
    });
  }

  /// Gives each tile of columns its own stretch.
  void packValues(Index begin, Index end) {
    Index columns = emit.dim(heads.columns);
    emit.loop(begin, end, 1, [&](Index key) {
      heads.prefetchValue(head, key + tile.rows);
      emit.loop(0, emit.dim(ceilDiv(heads.columns, tile.rows)), 1, [&](Index own) {
        // What a vector has too many, the next key overwrites.
        for (int64_t lane = 0; lane < tile.rows; lane += width) {
          Index column = own * tile.rows + lane;
          auto copy = [&](Lanes lanes) {
            Heads::save(packedValues, own * emit.dim(valuesPerTile) + key * tile.rows + lane,
                        heads.value(head, key, column, lanes).where(lanes.mask, zero));
          };
          auto masked = [&] { copy(emit.firstLanes(columns - column, width)); };
          // Few CPUs can mask a load of narrow elements.
          if (dtypeOf(heads.op.getValues()) == dtype)
            masked();
          else
            emit.when(emit.less(columns, column + width), masked, [&] { copy(heads.whole()); });
        }
      });
    });
  }

  /// Returns the largest score of each query.
  SmallVector<Number> scorePanel() {
    emit.loop(0, visible.count, tile.rows, [&](Index first) {
      Value rows = emit.advance(packedKeys, (visible.first + first) * emit.dim(keyLength), dtype);
      auto left = [&](int64_t r, Index k) {
        return Number::read(emit, {.buffer = rows, .offset = emit.dim(keyLength * r) + k}, dtype,
                            {});
      };
      auto right = [&](Index k, int64_t v) {
        return heads.load(packedQueries, k * panel + v * width);
      };
      SmallVector<Number> dots =
          accumulate(kernel, tile, SmallVector<Number>(tile.rows * tile.vectors, zero), heads.depth,
                     schedule.getDepthUnrolling(), {left, right});
      for (auto [number, dot] : llvm::enumerate(dots))
        Heads::save(scores, first * panel + static_cast<int64_t>(number) * width, dot);
    });
    Number lowest = Number::constant(emit, identityOf(Reduction::Max, dtype), width);
    return forEachKey(lowest, [&](const Point &point, int64_t, Index slot, const Number &largest) {
      return larger(largest,
                    Heads::save(scores, slot, heads.score(point, heads.load(scores, slot))));
    });
  }

  /// Visits each vector of the panel's scores, and carries a value for each vector of queries.
  SmallVector<Number>
  forEachKey(const Number &initial,
             function_ref<Number(const Point &, int64_t v, Index slot, const Number &)> body) {
    Values last = emit.loop(
        0, visible.count, 1, Values(tile.vectors, initial.value()),
        [&](Index number, Values carried) {
          for (int64_t v = 0; v < tile.vectors; ++v) {
            Point point =
                heads.scoresOfQueries(head, firstQuery + v * width, visible.first + number);
            carried[v] =
                body(point, v, number * panel + v * width, initial.with(carried[v])).value();
          }
          return carried;
        });
    return numbersLike(initial, last);
  }

  void weighPanel(ArrayRef<Number> largest) {
    auto exponentiate = [&](Index begin, Index end, int64_t step, const Values &totals) {
      return emit.loop(begin, end, step, totals, [&](Index number, Values carried) {
        SmallVector<Number> powers;
        for (int64_t i = 0; i < step * tile.vectors; ++i)
          powers.push_back(
              (heads.load(scores, number * panel + i * width) - largest[i % tile.vectors])
                  .apply(ScalarFn::Exp));
        for (int64_t i = 0; i < step * tile.vectors; ++i) {
          Value &total = carried[i % tile.vectors];
          total = (zero.with(total) + Heads::save(scores, number * panel + i * width, powers[i]))
                      .value();
        }
        return carried;
      });
    };
    int64_t together = std::max<int64_t>(costs::vectorsInFlight / tile.vectors, 1);
    Index most = visible.count / together * together;
    Values totals = sumInBlocks(kernel, {.steps = heads.keys, .granule = together, .count = most},
                                dtype, Values(tile.vectors, zero.value()),
                                [&](Index begin, Index end, const Values &before) {
                                  return exponentiate(begin, end, together, before);
                                });
    SmallVector<Number> scales = numbersLike(zero, exponentiate(most, visible.count, 1, totals));
    for (Number &scale : scales)
      scale = 1 / scale;
    forEachKey(zero, [&](const Point &point, int64_t v, Index slot, const Number &unused) {
      Heads::save(scores, slot, heads.weigh(point, heads.load(scores, slot) * scales[v]));
      return unused;
    });
  }

  void sumPanel() {
    auto sumTile = [&](Index own, int64_t height) {
      Value values = emit.advance(packedValues,
                                  own * emit.dim(valuesPerTile) + visible.first * tile.rows, dtype);
      auto left = [&](int64_t r, Index number) {
        return Number::read(emit, {.buffer = values, .offset = number * tile.rows + r}, dtype, {});
      };
      auto right = [&](Index number, int64_t v) {
        return heads.load(scores, number * panel + v * width);
      };
      SmallVector<Number> totals = accumulate(
          kernel, {height, tile.vectors}, SmallVector<Number>(height * tile.vectors, zero),
          heads.keys, schedule.getKeyUnrolling(), {left, right}, visible.count);
      for (auto [number, total] : llvm::enumerate(totals))
        Heads::save(sums, own * (tile.rows * panel) + static_cast<int64_t>(number) * width, total);
    };
    int64_t rest = heads.columns.constant().value_or(0) % tile.rows;
    Index tallTiles = emit.dim(ceilDiv(heads.columns - rest, tile.rows));
    emit.loop(0, tallTiles, 1, [&](Index own) { sumTile(own, tile.rows); });
    if (rest != 0)
      sumTile(tallTiles, rest);
  }

  Heads &heads;
  AttentionSchedule schedule;
  DType dtype;
  int64_t width;
  Tile tile;
  /// How many queries go together.
  int64_t panel;
  Dim isUsed;
  Number zero;
  /// The room for a packed key, and for a tile's columns of all values and one more vector.
  Dim keyLength, valuesPerTile;
  /// Scratch memory. `packedRange` has the first and the end key that are packed. The queries, the
  /// scores and the sums have a row of lanes for each step of the sum, visible key and column.
  Value packedQueries, packedKeys, packedValues, packedRange, scores, sums;
  // The unit that is being emitted.
  Index head, firstQuery;
  Heads::KeyRange visible;
};
} // namespace

std::unique_ptr<Generator> makeQueryPanels(Kernel &kernel, Heads &heads, AttentionSchedule schedule,
                                           const Dim &isUsed) {
  return std::make_unique<QueryPanels>(kernel, heads, schedule, isUsed);
}

} // namespace glassine
