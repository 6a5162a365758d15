// weigh(softmax(score(Q K))) V, where `score` and `weigh` are any elementwise ops:
//
//   for each batch, panel of queries:                     a unit
//     pack the keys and values, if the thread has not yet for this batch
//     scores[key, :] = score(K[:, key] . Q[panel, :])
//     weights[key, :] = softmax over the keys
//     sums[column, :] = V[:, column] . weights
//     apply the epilogue and store
//
// Lanes hold queries, so that the softmax needs no sums across lanes. Packing pays because a head's
// rows often lie a power of two apart, and so push each other out of the cache. Fewer queries than
// a panel go one by one, as in decoding, and read the keys and values where they lie.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/LongSums.h"
#include "codegen/generators/common/Tile.h"
#include "ir/ScalarFn.h"

namespace glassine {

namespace {

class AttentionGenerator : public Generator {
public:
  AttentionGenerator(Kernel &kernel, AttentionSchedule schedule)
      : Generator(kernel), schedule(schedule), attention(cast<AttentionOp>(kernel.anchor)),
        scoreShape(shapeOf(attention.getScore().getArgument(0))), queries(shape.end()[-2]),
        keys(scoreShape.back()), depth(shapeOf(attention.getQueries()).back()),
        columns(shape.back()), dtype(widened(dtypeOf(attention))), width(schedule.getLanes()),
        tile(schedule.getTile()), panel(tile.vectors * width),
        query{kernel.source(attention.getQueries()), matrices(queries, depth)},
        key{kernel.source(attention.getKeys()), matrices(depth, keys)},
        value{kernel.source(attention.getValues()), matrices(keys, columns)},
        zero(Number::constant(emit, Tensor::scalar(dtype, 0), width)),
        lowest(Number::constant(emit, identityOf(Reduction::Max, dtype), width)),
        packedQueries(kernel.scratch(dtype, depth * panel)),
        packedKeys(kernel.scratch(dtype, (keys + tile.rows) * keyLength())),
        packedValues(kernel.scratch(dtype, ceilDiv(columns, tile.rows) * valuesPerTile())),
        scores(kernel.scratch(dtype, (keys + tile.rows) * panel)),
        sums(kernel.scratch(dtype, (columns + tile.rows) * panel)) {}

  Dim unitCount() const override { return product(shape.drop_back(2)) * ceilDiv(queries, panel); }

  void emitUnit(Index unit, Index firstUnit) override {
    Index panels = emit.dim(ceilDiv(queries, panel));
    batch = unit / panels;
    auto together = [&] {
      Index number = unit % panels;
      emit.when(emit.less(min(number, unit - firstUnit), 1), [&] {
        packKeys();
        packValues();
      });
      attendTogether(number * panel);
    };
    auto singly = [&] {
      emit.loop(0, emit.dim(queries), 1, [&](Index row) { attendSingly(row); });
    };
    if (provablyAtMost(panel, queries))
      together();
    else if (provablyAtMost(queries + 1, panel))
      singly();
    else
      emit.when(emit.less(emit.dim(queries), panel), singly, together);
  }

private:
  /// An operand, with the shape to which it broadcasts.
  struct Matrices {
    TensorAccess memory;
    Shape shape;
  };

  Shape matrices(const Dim &rows, const Dim &rowLength) const {
    Shape all(shape.drop_back(2));
    all.append({rows, rowLength});
    return all;
  }

  /// A point in this batch's matrix, with lanes along its row.
  Point at(ArrayRef<Dim> shape, Index row, Index column, Lanes lanes = {}) {
    int64_t last = std::ssize(shape) - 1;
    return Point(emit, shape)
        .at(axisRange(0, last - 1), batch)
        .at(last - 1, row)
        .at(last, column, lanes);
  }

  /// A point in this batch's matrix, with lanes down its column.
  Point down(ArrayRef<Dim> shape, Index row, Index column, Lanes lanes) {
    int64_t last = std::ssize(shape) - 1;
    return Point(emit, shape)
        .at(axisRange(0, last - 1), batch)
        .at(last, column)
        .at(last - 1, row, lanes);
  }

  Lanes whole() const { return {width, nullptr}; }
  Number read(const Matrices &operand, const Point &point) const {
    return operand.memory.read(point).to(dtype);
  }
  Number read(const Matrices &operand, Index row, Index column, Lanes lanes = {}) {
    return read(operand, at(operand.shape, row, column, lanes));
  }
  Number load(Value buffer, Index offset) {
    return Number::read(emit, {.buffer = buffer, .offset = offset}, dtype, whole());
  }
  Number save(Value buffer, Index offset, const Number &number) {
    number.write({.buffer = buffer, .offset = offset}, {number.width(), nullptr});
    return number;
  }

  /// The result of one of the op's regions at a point of the scores.
  Number apply(mlir::Region &region, const Point &point, const Number &first) {
    Elements elements(kernel, point);
    elements.define(region.getArgument(0), first.to(dtypeOf(region.getArgument(0))));
    for (auto [argument, extra] :
         llvm::zip(region.getArguments().drop_front(), attention.getExtras()))
      if (!argument.use_empty())
        elements.define(argument, elements.of(extra));
    return elements.of(region.front().back().getOperand(0)).to(dtype);
  }
  Number scoreAt(const Point &point, const Number &dot) {
    return apply(attention.getScore(), point, dot);
  }
  Number weightAt(const Point &point, const Number &probability) {
    return apply(attention.getWeigh(), point, probability);
  }

  /// A maximum that may miss a NaN, which the sum then passes on.
  static Number larger(const Number &a, const Number &b) { return select(a < b, b, a); }

  /// Fetches the elements that one key has in `operand`, if they lie side by side along `axis`.
  void prefetch(const Matrices &operand, int64_t axis, const Point &first) {
    axis += std::ssize(operand.shape);
    std::optional<int64_t> length = operand.shape[axis].constant();
    int64_t bytes = byteWidth(operand.memory.dtype());
    if (!length || *length * bytes > 8 * costs::cacheLineBytes ||
        broadcastStrides(operand.memory.shape(), operand.memory.strides(), shape.size())[axis] != 1)
      return;
    Address address = operand.memory.at(first);
    for (int64_t offset = 0; offset < *length; offset += costs::cacheLineBytes / bytes)
      emit.prefetch(address.buffer, address.offset + offset);
  }

  //===--- A panel of queries ---------------------------------------------------------------===//

  Dim keyLength() const { return ceilDiv(depth, width) * width; }

  void packKeys() {
    emit.loop(0, emit.dim(ceilDiv(keys, tile.rows) * tile.rows), 1, [&](Index number) {
      prefetch(key, -2, at(key.shape, 0, number + tile.rows));
      // Rows past the last key repeat it.
      Index source = min(number, emit.dim(keys - 1));
      forEachVector(emit, depth, width, [&](Index k, Lanes lanes) {
        save(packedKeys, number * emit.dim(keyLength()) + k,
             read(key, down(key.shape, k, source, lanes)));
      });
    });
  }

  /// Includes room for the last key's whole vector.
  Dim valuesPerTile() const { return keys * tile.rows + width; }

  /// Gives each tile of columns its own stretch.
  void packValues() {
    emit.loop(0, emit.dim(keys), 1, [&](Index number) {
      prefetch(value, -1, at(value.shape, number + tile.rows, 0));
      emit.loop(0, emit.dim(ceilDiv(columns, tile.rows)), 1, [&](Index own) {
        // What a vector has too many, the next key overwrites.
        for (int64_t lane = 0; lane < tile.rows; lane += width) {
          Index column = own * tile.rows + lane;
          auto copy = [&](Lanes lanes) {
            save(packedValues, own * emit.dim(valuesPerTile()) + number * tile.rows + lane,
                 read(value, number, column, lanes).where(lanes.mask, zero));
          };
          auto masked = [&] { copy(emit.firstLanes(emit.dim(columns) - column, width)); };
          // Few CPUs can mask a load of narrow elements.
          if (value.memory.dtype() == dtype)
            masked();
          else
            emit.when(emit.less(emit.dim(columns), column + width), masked, [&] { copy(whole()); });
        }
      });
    });
  }

  void attendTogether(Index ownFirst) {
    // The last panel starts early, so that all its lanes are real. It stores only its own.
    Index first = min(ownFirst, emit.dim(queries - panel));
    emit.loop(0, emit.dim(depth), 1, [&](Index k) {
      for (int64_t v = 0; v < tile.vectors; ++v)
        save(packedQueries, k * panel + v * width,
             read(query, down(query.shape, first + v * width, k, whole())));
    });
    weighPanel(first, scorePanel(first));
    sumPanel();
    emit.loop(ownFirst, first + panel, 1, [&](Index row) {
      forEachVector(emit, columns, width, [&](Index column, Lanes lanes) {
        Address across{.buffer = sums, .offset = column * panel + (row - first), .stride = panel};
        finish(row, column, lanes, Number::read(emit, across, dtype, lanes));
      });
    });
  }

  /// Returns the largest score of each query.
  SmallVector<Number> scorePanel(Index first) {
    emit.loop(0, emit.dim(keys), tile.rows, [&](Index firstKey) {
      Value rows = emit.advance(packedKeys, firstKey * emit.dim(keyLength()), dtype);
      auto left = [&](int64_t r, Index k) {
        return Number::read(emit, {.buffer = rows, .offset = emit.dim(keyLength() * r) + k}, dtype,
                            {});
      };
      auto right = [&](Index k, int64_t v) { return load(packedQueries, k * panel + v * width); };
      SmallVector<Number> dots =
          accumulate(kernel, tile, SmallVector<Number>(tile.rows * tile.vectors, zero), depth,
                     schedule.getDepthUnrolling(), {left, right});
      for (auto [number, dot] : llvm::enumerate(dots))
        save(scores, firstKey * panel + static_cast<int64_t>(number) * width, dot);
    });
    return forEachKey(lowest, [&](Index number, int64_t v, Index slot, const Number &largest) {
      Number score =
          scoreAt(down(scoreShape, first + v * width, number, whole()), load(scores, slot));
      return larger(largest, save(scores, slot, score));
    });
  }

  /// Visits each vector of the panel's scores, and carries a value for each vector of queries.
  SmallVector<Number>
  forEachKey(const Number &initial,
             function_ref<Number(Index number, int64_t v, Index slot, const Number &)> body) {
    Values last = emit.loop(
        0, emit.dim(keys), 1, Values(tile.vectors, initial.value()),
        [&](Index number, Values carried) {
          for (int64_t v = 0; v < tile.vectors; ++v)
            carried[v] =
                body(number, v, number * panel + v * width, initial.with(carried[v])).value();
          return carried;
        });
    return numbersLike(initial, last);
  }

  void weighPanel(Index first, ArrayRef<Number> largest) {
    auto exponentiate = [&](Index begin, Index end, int64_t step, const Values &totals) {
      return emit.loop(begin, end, step, totals, [&](Index number, Values carried) {
        SmallVector<Number> powers;
        for (int64_t i = 0; i < step * tile.vectors; ++i)
          powers.push_back((load(scores, number * panel + i * width) - largest[i % tile.vectors])
                               .apply(ScalarFn::Exp));
        for (int64_t i = 0; i < step * tile.vectors; ++i) {
          Value &total = carried[i % tile.vectors];
          total = (zero.with(total) + save(scores, number * panel + i * width, powers[i])).value();
        }
        return carried;
      });
    };
    int64_t together = std::max<int64_t>(costs::vectorsInFlight / tile.vectors, 1);
    Dim most = wholeVectors(keys, together);
    Values totals = sumInBlocks(kernel, {.steps = most, .granule = together}, dtype,
                                Values(tile.vectors, zero.value()),
                                [&](Index begin, Index end, const Values &before) {
                                  return exponentiate(begin, end, together, before);
                                });
    SmallVector<Number> scales =
        numbersLike(zero, exponentiate(emit.dim(most), emit.dim(keys), 1, totals));
    for (Number &scale : scales)
      scale = 1 / scale;
    forEachKey(zero, [&](Index number, int64_t v, Index slot, const Number &unused) {
      save(scores, slot,
           weightAt(down(scoreShape, first + v * width, number, whole()),
                    load(scores, slot) * scales[v]));
      return unused;
    });
  }

  void sumPanel() {
    auto sumTile = [&](Index own, int64_t height) {
      Value values = emit.advance(packedValues, own * emit.dim(valuesPerTile()), dtype);
      auto left = [&](int64_t r, Index number) {
        return Number::read(emit, {.buffer = values, .offset = number * tile.rows + r}, dtype, {});
      };
      auto right = [&](Index number, int64_t v) {
        return load(scores, number * panel + v * width);
      };
      SmallVector<Number> totals = accumulate(kernel, {height, tile.vectors},
                                              SmallVector<Number>(height * tile.vectors, zero),
                                              keys, schedule.getKeyUnrolling(), {left, right});
      for (auto [number, total] : llvm::enumerate(totals))
        save(sums, own * (tile.rows * panel) + static_cast<int64_t>(number) * width, total);
    };
    int64_t rest = columns.constant().value_or(0) % tile.rows;
    Index tallTiles = emit.dim(ceilDiv(columns - rest, tile.rows));
    emit.loop(0, tallTiles, 1, [&](Index own) { sumTile(own, tile.rows); });
    if (rest != 0)
      sumTile(tallTiles, rest);
  }

  //===--- One query ------------------------------------------------------------------------===//

  using FoldBody = function_ref<Number(Index, Lanes, const Number &)>;

  /// Carries a value over the vectors of [0, count). A sum may go in blocks.
  Number fold(const Dim &count, Reduction kind, FoldBody body) {
    const Number &initial = kind == Reduction::Sum ? zero : lowest;
    auto addRange = [&](Index begin, Index end, const Values &start) {
      return emit.loop(begin, end, 1, start, [&](Index vector, const Values &before) {
        return Values{body(vector * width, whole(), initial.with(before[0])).value()};
      });
    };
    Dim vectors = floorDiv(count, width);
    Values carried = kind == Reduction::Sum
                         ? sumInBlocks(kernel, {vectors}, dtype, {initial.value()}, addRange)
                         : addRange(0, emit.dim(vectors), {initial.value()});
    return initial.with(
        lastPartialVector(emit, count, width, carried, [&](Index index, Lanes lanes) {
          return Values{body(index, lanes, initial.with(carried[0])).value()};
        })[0]);
  }

  void attendSingly(Index row) {
    int64_t depthAxis = std::ssize(key.shape) - 2;
    emit.loop(0, emit.dim(keys), 1, [&](Index number) {
      Point column =
          Point(emit, key.shape).at(axisRange(0, depthAxis), batch).at(depthAxis + 1, number);
      Number dot = fold(depth, Reduction::Sum, [&](Index k, Lanes lanes, const Number &partial) {
        return read(query, row, k, lanes)
            .mulAdd(read(key, column.at(depthAxis, k, lanes)), partial, kernel.op.getFma())
            .where(lanes.mask, partial);
      });
      save(scores, number, dot.acrossLanes(std::plus<>()));
    });

    Number largest =
        fold(keys, Reduction::Max,
             [&](Index number, Lanes lanes, const Number &before) {
               Number score = scoreAt(at(scoreShape, row, number, lanes),
                                      load(scores, number).where(lanes.mask, zero));
               return larger(before, save(scores, number, score.where(lanes.mask, lowest)));
             })
            .acrossLanes(larger)
            .splat(width);
    Number total = fold(keys, Reduction::Sum, [&](Index number, Lanes lanes, const Number &before) {
      return before + save(scores, number, (load(scores, number) - largest).apply(ScalarFn::Exp))
                          .where(lanes.mask, zero);
    });
    Number scale = (1 / total.acrossLanes(std::plus<>())).splat(width);
    forEachVector(emit, keys, width, [&](Index number, Lanes lanes) {
      save(scores, number,
           weightAt(at(scoreShape, row, number, lanes), load(scores, number) * scale));
    });

    auto sumVectors = [&](Index first, int64_t count, Lanes lanes) {
      auto left = [&](int64_t, Index number) {
        return Number::read(emit, {.buffer = scores, .offset = number}, dtype, {});
      };
      auto right = [&](Index number, int64_t v) {
        return read(value, number, first + v * width, lanes);
      };
      SmallVector<Number> totals =
          accumulate(kernel, {1, count}, SmallVector<Number>(count, zero), keys, 1, {left, right});
      for (auto [v, sum] : llvm::enumerate(totals))
        save(sums, first + static_cast<int64_t>(v) * width, sum);
    };
    int64_t count = schedule.getRowVectors();
    if (count == 1)
      forEachVector(emit, columns, width,
                    [&](Index column, Lanes lanes) { sumVectors(column, 1, lanes); });
    else
      emit.loop(0, emit.dim(columns), count * width,
                [&](Index column) { sumVectors(column, count, whole()); });
    forEachVector(emit, columns, width, [&](Index column, Lanes lanes) {
      finish(row, column, lanes, load(sums, column));
    });
  }

  void finish(Index row, Index column, Lanes lanes, const Number &sum) {
    sink.put(at(shape, row, column, lanes), sum);
  }

  AttentionSchedule schedule;
  AttentionOp attention;
  ArrayRef<Dim> scoreShape;
  Dim queries, keys, depth, columns;
  DType dtype;
  int64_t width;
  Tile tile;
  /// How many queries go together.
  int64_t panel;
  Matrices query, key, value;
  Number zero, lowest;
  /// Scratch memory. For a panel, all but the keys and values have a row of lanes for each step of
  /// the sum, key or column.
  Value packedQueries, packedKeys, packedValues, scores, sums;
  Index batch;
};

} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, AttentionSchedule schedule) {
  return std::make_unique<AttentionGenerator>(kernel, schedule);
}

} // namespace glassine
