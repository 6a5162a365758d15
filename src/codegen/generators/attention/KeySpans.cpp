// The queries of all the heads of a group are the rows of one product, so that its keys and values
// are read once, and where they lie. The visible keys are cut into spans for threads to share:
//
//   for each group, span:    scores = score(Q K), and their powers over the span's largest
//   for each group, span:    weights = weigh(the powers over the total of all spans)
//                            partial sums = weights V
//   for each group:          add up the partial sums, apply the epilogue and store
//
// Each of the three phases waits for the one before. With one span, a group's unit does all three.
// Spans depend on the keys alone, so results do not depend on the number of threads.

#include "codegen/generators/attention/KeySpans.h"

#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/LongSums.h"
#include "codegen/generators/common/Tile.h"

#include <cfloat>

namespace glassine {

/// A window that is short beside its cache leaves spans empty, and none is shorter than this.
constexpr int64_t shortestSpan = 128;
/// How many keys ahead the keys and the values are fetched.
constexpr int64_t keysAhead = 32;

/// Lane `i` of the result is the sum of the lanes of `vectors[i]`. Their number is a power of two.
static Number sumEach(Emitter &emit, SmallVector<Number> vectors) {
  int64_t width = vectors.front().width(), count = std::ssize(vectors);
  Number lanes(emit, DType::I64, emit.sequence(0, 1, width));
  // After each level, a lane holds sums of the vector that its low bits name.
  for (int64_t bit = 1; bit < count; bit *= 2) {
    Number isFirst = equal(lanes & static_cast<double>(bit), 0);
    for (int64_t pair = 0; pair < count / bit / 2; ++pair) {
      Number a = vectors[2 * pair], b = vectors[2 * pair + 1];
      vectors[pair] =
          select(isFirst, a, b) +
          select(isFirst, b, a).shuffled(width, [&](int64_t lane) { return lane ^ bit; });
    }
  }
  Number sums = vectors.front();
  for (int64_t half = width / 2; half >= count; half /= 2)
    sums = sums.shuffled(half, [](int64_t lane) { return lane; }) +
           sums.shuffled(half, [&](int64_t lane) { return half + lane; });
  return sums;
}

namespace {
class KeySpans : public Generator {
public:
  KeySpans(Kernel &kernel, Heads &heads, AttentionSchedule schedule, const Dim &isUsed)
      : Generator(kernel), heads(heads), dtype(heads.dtype), width(heads.width),
        tile(schedule.getRowTile()), keysPerStep(schedule.getKeysPerStep()), isUsed(isUsed),
        grain(schedule.getGrain()), spans(max(schedule.getSpans(), 1)), isSplit(min(spans - 1, 1)),
        rows(heads.perGroup * heads.queries), scoresPerRow(padded(heads.keys)), zero(heads.zero),
        lowest(zero.like(dtype == DType::F64 ? -DBL_MAX : -FLT_MAX)),
        scores(sharedForEachRow(scoresPerRow)), largest(sharedForEachRow(padded(spans))),
        totals(sharedForEachRow(padded(spans))),
        partials(sharedForEachRow(spans * padded(heads.columns))) {}

  Dim unitCount() const override { return 2 * tasksPerPhase() * grain + isUsed * heads.groups; }
  Shape barriers() const override { return {tasksPerPhase(), 2 * tasksPerPhase()}; }

  void emitUnit(Index unit, Index) override {
    // Each of the first two phases has whole tasks, whose last units may have nothing to do.
    Index perPhase = emit.dim(tasksPerPhase() * grain), count = emit.dim(spans);
    Index phase = min(unit / max(perPhase, 1), 2), own = unit - phase * perPhase;
    Index firstPhase = phase * emit.dim(isSplit), lastPhase = max(phase, emit.dim(2 - 2 * isSplit));
    Index perGroup = max(count * (1 - lastPhase / 2), 1);
    group = own / perGroup, span = own % perGroup;
    emit.when(emit.less(group, emit.dim(heads.groups)), [&] {
      Heads::KeyRange visible = heads.visibleKeys(
          emit.dim(rows), 1, [&](Index row) { return std::pair(headOf(row), queryOf(row)); });
      Index length = max((visible.count + count * width - 1) / (count * width) * width,
                         llvm::divideCeilSigned(shortestSpan, width) * width);
      usedSpans = (visible.count + length - 1) / length;
      start = span * length;
      keys = {visible.first + start, min(visible.count - start, length)};
      emit.when(emit.less(span, usedSpans), [&] {
        emit.when(emit.less(firstPhase, 1), [&] { scoreSpan(); });
        emit.when(emit.both(emit.less(firstPhase, 2), emit.less(0, lastPhase)), [&] { sumSpan(); });
      });
      emit.when(emit.less(1, lastPhase), [&] { finishGroup(); });
    });
  }

private:
  /// Room for whole vectors.
  Dim padded(const Dim &count) const { return ceilDiv(count, width) * width; }
  Value sharedForEachRow(const Dim &count) {
    return kernel.sharedScratch(dtype, isUsed * heads.groups * rows * count);
  }
  Dim tasksPerPhase() const { return isUsed * isSplit * ceilDiv(heads.groups * spans, grain); }
  /// The most keys in a span.
  Dim spanBound() const { return min(ceilDiv(heads.keys, spans) + shortestSpan, heads.keys); }

  Index firstHead() { return group * emit.dim(heads.perGroup); }
  Index headOf(Index row) { return firstHead() + row / emit.dim(max(heads.queries, 1)); }
  Index queryOf(Index row) { return row % emit.dim(max(heads.queries, 1)); }

  // Where a row of the group starts in the shared memory.
  Index startOf(Index row, const Dim &length) {
    return (group * emit.dim(rows) + row) * emit.dim(length);
  }
  Index scoresOf(Index row) { return startOf(row, scoresPerRow) + start; }
  Index statisticsOf(Index row) { return startOf(row, padded(spans)); }
  Index partialOf(Index row, Index number) {
    return startOf(row, spans * padded(heads.columns)) + number * emit.dim(padded(heads.columns));
  }

  /// Runs `body` on each tile's rows. Rows past the last repeat it.
  void forEachTile(function_ref<void(ArrayRef<Index>)> body) {
    emit.loop(0, emit.dim(rows), tile.rows, [&](Index first) {
      SmallVector<Index> own;
      for (int64_t r = 0; r < tile.rows; ++r)
        own.push_back(r == 0 || divideExactly(rows, tile.rows)
                          ? first + r
                          : min(first + r, emit.dim(rows - 1)));
      body(own);
    });
  }

  using FoldBody = function_ref<Values(Index, Lanes, const Values &)>;

  /// Carries values over the vectors of [0, count). If they are sums, `bound` is the most that
  /// `count` can be, so that long ones go in blocks.
  Values fold(Index count, const Values &initial, FoldBody body, const Dim &bound = 0) {
    Index vectors = count / width, rest = count % width;
    Values carried = sumInBlocks(
        kernel, {.steps = floorDiv(bound, width), .count = vectors}, dtype, initial,
        [&](Index begin, Index end, const Values &first) {
          return emit.loop(begin, end, 1, first, [&](Index vector, const Values &before) {
            return body(vector * width, heads.whole(), before);
          });
        });
    auto last = [&] { return body(vectors * width, emit.firstLanes(rest, width), carried); };
    if (rest.constant())
      return rest.is(0) ? carried : last();
    return emit.when(emit.less(0, rest), carried, last);
  }

  /// The largest and the sum of what `body` gives for [0, count), in every lane.
  Number largestOf(Index count, function_ref<Number(Index, Lanes)> body) {
    Values found = fold(count, {lowest.value()}, [&](Index at, Lanes lanes, const Values &before) {
      return Values{
          larger(zero.with(before[0]), body(at, lanes).where(lanes.mask, lowest)).value()};
    });
    return zero.with(found[0]).acrossLanes(larger).splat(width);
  }
  Number sumOf(Index count, const Dim &bound, function_ref<Number(Index, Lanes)> body) {
    auto add = [&](Index at, Lanes lanes, const Values &before) {
      return Values{(zero.with(before[0]) + body(at, lanes).where(lanes.mask, zero)).value()};
    };
    return zero.with(fold(count, {zero.value()}, add, bound)[0])
        .acrossLanes(std::plus<>())
        .splat(width);
  }

  /// The lanes past the end hold what an earlier kernel left, which may be slow to compute with.
  Number load(Value buffer, Index offset, Lanes lanes) {
    return heads.load(buffer, offset).where(lanes.mask, zero);
  }

  void multiplyKeys(ArrayRef<Index> own) {
    emit.loop(0, keys.count, keysPerStep, [&](Index first) {
      SmallVector<Index> step;
      for (int64_t number = 0; number < keysPerStep; ++number) {
        heads.prefetchKey(firstHead(), keys.first + first + (number + keysAhead));
        // Keys past the last repeat it.
        step.push_back(keys.first + (number == 0 ? first : min(first + number, keys.count - 1)));
      }
      auto addProducts = [&](Index k, Lanes lanes, Values dots) {
        auto factors = llvm::map_to_vector(
            step, [&](Index key) { return heads.key(firstHead(), key, k, lanes); });
        for (int64_t r = 0; r < tile.rows; ++r) {
          Number query = heads.query(headOf(own[r]), queryOf(own[r]), k, lanes);
          for (int64_t number = 0; number < keysPerStep; ++number) {
            Number dot = zero.with(dots[r * keysPerStep + number]);
            dots[r * keysPerStep + number] = query.mulAdd(factors[number], dot, kernel.op.getFma())
                                                 .where(lanes.mask, dot)
                                                 .value();
          }
        }
        return dots;
      };
      Values dots = fold(emit.dim(heads.depth), Values(tile.rows * keysPerStep, zero.value()),
                         addProducts, heads.depth);
      for (int64_t r = 0; r < tile.rows; ++r)
        Heads::save(
            scores, scoresOf(own[r]) + first,
            sumEach(emit, numbersLike(zero, ArrayRef(dots).slice(r * keysPerStep, keysPerStep))));
    });
  }

  Point pointOf(Index row, Index number, Lanes lanes) {
    return heads.scoresOfKeys(headOf(row), queryOf(row), keys.first + number, lanes);
  }

  void scoreSpan() {
    forEachTile([&](ArrayRef<Index> own) { multiplyKeys(own); });
    emit.loop(0, emit.dim(rows), 1, [&](Index row) {
      // It is finite, so a span that is wholly hidden has powers of zero and not NaN.
      Number top = largestOf(keys.count, [&](Index number, Lanes lanes) {
        Index slot = scoresOf(row) + number;
        return Heads::save(scores, slot,
                           heads.score(pointOf(row, number, lanes), load(scores, slot, lanes)));
      });
      Number total = sumOf(keys.count, spanBound(), [&](Index number, Lanes) {
        Index slot = scoresOf(row) + number;
        return Heads::save(scores, slot, (heads.load(scores, slot) - top).apply(ScalarFn::Exp));
      });
      Heads::save(largest, statisticsOf(row) + span, top.lane(0));
      Heads::save(totals, statisticsOf(row) + span, total.lane(0));
    });
  }

  void weighRow(Index row) {
    Index first = statisticsOf(row);
    Number top =
        largestOf(usedSpans, [&](Index at, Lanes) { return heads.load(largest, first + at); });
    auto rescaling = [&](const Number &own) { return (own - top).apply(ScalarFn::Exp); };
    Number total = sumOf(usedSpans, 0, [&](Index at, Lanes lanes) {
      return load(totals, first + at, lanes) * rescaling(load(largest, first + at, lanes));
    });
    Number own = Number::read(emit, {.buffer = largest, .offset = first + span}, dtype, {});
    Number scale = rescaling(own.splat(width)) / total;
    fold(keys.count, {}, [&](Index number, Lanes lanes, const Values &none) {
      Index slot = scoresOf(row) + number;
      Heads::save(scores, slot,
                  heads.weigh(pointOf(row, number, lanes), load(scores, slot, lanes) * scale));
      return none;
    });
  }

  void sumSpan() {
    emit.loop(0, emit.dim(rows), 1, [&](Index row) { weighRow(row); });
    forEachTile([&](ArrayRef<Index> own) {
      auto sumVectors = [&](Index column, Lanes lanes) {
        auto left = [&](int64_t r, Index number) {
          return Number::read(emit, {.buffer = scores, .offset = scoresOf(own[r]) + number}, dtype,
                              {});
        };
        auto right = [&](Index number, int64_t v) {
          return heads.value(firstHead(), keys.first + number, column + v * width, lanes);
        };
        auto fetch = [&](Index number) {
          heads.prefetchValue(firstHead(), keys.first + number + keysAhead);
        };
        SmallVector<Number> sums =
            accumulate(kernel, tile, SmallVector<Number>(tile.rows * tile.vectors, zero),
                       spanBound(), 1, {left, right, fetch}, keys.count);
        for (int64_t r = 0; r < tile.rows; ++r)
          for (int64_t v = 0; v < tile.vectors; ++v)
            Heads::save(partials, partialOf(own[r], span) + column + v * width,
                        sums[r * tile.vectors + v]);
      };
      if (tile.vectors == 1)
        forEachVector(emit, heads.columns, width, sumVectors);
      else
        emit.loop(0, emit.dim(heads.columns), tile.vectors * width,
                  [&](Index column) { sumVectors(column, heads.whole()); });
    });
  }

  void finishGroup() {
    emit.loop(0, emit.dim(rows), 1, [&](Index row) {
      forEachVector(emit, heads.columns, width, [&](Index column, Lanes lanes) {
        Values sum =
            emit.loop(0, usedSpans, 1, {zero.value()}, [&](Index number, const Values &before) {
              return Values{
                  (zero.with(before[0]) + heads.load(partials, partialOf(row, number) + column))
                      .value()};
            });
        sink.put(heads.result(headOf(row), queryOf(row), column, lanes), zero.with(sum[0]));
      });
    });
  }

  Heads &heads;
  DType dtype;
  int64_t width;
  Tile tile;
  int64_t keysPerStep;
  Dim isUsed, grain, spans, isSplit, rows, scoresPerRow;
  Number zero, lowest;
  /// Shared scratch memory. Each row has a score for each visible key, and for each span its
  /// largest score, the total of its powers and its partial sums.
  Value scores, largest, totals, partials;
  // The unit that is being emitted. `start` is its span's place among the visible keys.
  Index group, span, usedSpans, start;
  Heads::KeyRange keys;
};
} // namespace

std::unique_ptr<Generator> makeKeySpans(Kernel &kernel, Heads &heads, AttentionSchedule schedule,
                                        const Dim &isUsed) {
  return std::make_unique<KeySpans>(kernel, heads, schedule, isUsed);
}

} // namespace glassine
