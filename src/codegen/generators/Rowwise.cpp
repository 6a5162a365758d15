#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/LongSums.h"
#include "ir/ScalarFn.h"
#include "plan/KernelBody.h"

namespace glassine {

/// A sweep has few accumulators, so even short sums can afford to go in blocks for accuracy.
constexpr int64_t longestWholeSum = 512;

namespace {
/// Reductions, softmax and norms. A row is all the elements that one result depends on.
class RowwiseGenerator : public PointGenerator {
public:
  RowwiseGenerator(Kernel &kernel, RowwiseSchedule schedule)
      : PointGenerator(kernel, schedule.getNest(), schedule.getPiece()),
        input(kernel.anchor->getOperand(0)),
        dtype(isFloatProduct(kernel.anchor) ? DType::F64 : widened(dtypeOf(input))),
        row(schedule.getRow()), rowsAtOnce(schedule.getNest().getLanes()), rowLanes(row.getLanes()),
        width(std::max(rowsAtOnce, rowLanes)), outerLength(outerCount(row, shape)),
        innerLength(innerCount(row, shape)), prologueStores(sink.takePrologueStores()) {
    if (!kernel.has<ReduceOp>())
      saved = kernel.scratch(dtype, vectorCount(row, shape) * width);
  }

  std::string handicap() const override {
    return kernel.has<ReduceOp>() ? "totals that each wait for their last step"
                                  : "three sweeps over each row";
  }

private:
  void emitPoint(const Point &start) override {
    if (auto op = dyn_cast<ReduceOp>(kernel.anchor))
      reduce(op, start);
    else if (auto op = dyn_cast<SoftmaxOp>(kernel.anchor))
      softmax(op, start);
    else
      norm(cast<NormOp>(kernel.anchor), start);
  }

  /// A vector of a row, and its place in `saved`.
  struct Step {
    Point point;
    Address slot;
  };
  using Combine = function_ref<Number(Number, Number)>;

  void reduce(ReduceOp op, const Point &start) {
    Number total = fold(
        start, op.getKind(), [&](const Step &step) { return firstRead(step); },
        [&](Number a, Number b) { return Number::apply(combinerOf(op.getKind()), {a, b}); });
    sink.put(start, op.getKind() == Reduction::Mean ? mean(total) : total);
  }

  void softmax(SoftmaxOp op, const Point &start) {
    // This maximum may miss a NaN, which the sum then passes on.
    Number largest = fold(
                         start, Reduction::Max, [&](const Step &step) { return keepInput(step); },
                         [](Number a, Number b) { return select(a < b, b, a); })
                         .splat(width);
    if (op.getLog())
      return finishLogSoftmax(start, largest);
    Number total = sum(start, [&](const Step &step) {
      return save(step, (inputAgain(step) - largest).apply(ScalarFn::Exp));
    });
    finishScaled(start, total, [&](const Step &step) { return load(step); });
  }

  /// The 1 of the largest element is kept out of the sum, where it would swallow a tiny rest.
  void finishLogSoftmax(const Point &start, const Number &largest) {
    Number rest = sum(start, [&](const Step &step) {
      Number exponent = inputAgain(step) - largest;
      return select(equal(exponent, 0), exponent.like(0), exponent.apply(ScalarFn::Exp));
    });
    Number ones = sum(
        start, [&](const Step &step) { return equal(inputAgain(step) - largest, 0).to(dtype); });
    Number logTotal = (rest + (ones - 1)).apply(ScalarFn::Log1p).splat(width);
    finish(start, [&](const Step &step) { return inputAgain(step) - largest - logTotal; });
  }

  /// Centres before it squares, which stays accurate when the mean dwarfs the spread.
  void norm(NormOp op, const Point &start) {
    auto rounded = [&](const Number &x) {
      return op.getStepwise() ? x.to(dtypeOf(op)).to(dtype) : x;
    };
    Number centre;
    auto first = [&](const Step &step) { return keepInput(step); };
    if (op.getCentered())
      centre = rounded(mean(sum(start, first))).splat(width);
    auto deviation = [&](const Number &x) { return centre ? rounded(x - centre) : x; };
    Number variance = rounded(mean(sum(start, [&](const Step &step) {
      Number difference = deviation(centre ? inputAgain(step) : first(step));
      return rounded(difference * difference);
    })));
    Number spread =
        rounded(rounded(variance + op.getEpsilon().convertToDouble()).apply(ScalarFn::Sqrt));
    auto deviationAt = [&](const Step &step) { return deviation(inputAgain(step)); };
    if (!op.getStepwise())
      return finishScaled(start, spread, deviationAt);
    Number last = (op.getReciprocal() ? rounded(1 / spread) : spread).splat(width);
    finish(start, [&](const Step &step) {
      return op.getReciprocal() ? deviationAt(step) * last : deviationAt(step) / last;
    });
  }

  //===--- Sweeps over a row ----------------------------------------------------------------===//

  Step stepAt(const Point &start, Index outer, Index inner, Lanes lanes) {
    Point point = start.at(row.getOuter(), outer);
    point =
        rowsAtOnce == 1 ? point.at(row.getInner(), inner, lanes) : point.at(row.getInner(), inner);
    Index position = outer * emit.dim(ceilDiv(innerLength, rowLanes) * rowLanes) + inner;
    return {point, {.buffer = saved, .offset = position * rowsAtOnce}};
  }

  /// Combines `element` over the row. The result has the lanes of `start`.
  Number fold(const Point &start, Reduction kind, function_ref<Number(const Step &)> element,
              Combine combine) {
    Number identity = identityFor(kind);
    // Carries `initial` through `steps` calls of `body`, each of which takes `terms` terms.
    auto sweep = [&](const Dim &steps, const Dim &terms, const Number &initial,
                     function_ref<Number(Index, const Number &)> body) {
      auto addRange = [&](Index begin, Index end, const Values &before) {
        return emit.loop(begin, end, 1, before, [&](Index step, const Values &partial) {
          return Values{body(step, initial.with(partial[0])).value()};
        });
      };
      if (combinerOf(kind) != ScalarFn::Add)
        return initial.with(addRange(0, emit.dim(steps), {initial.value()})[0]);
      SumLoop loop{.steps = steps, .termsPerStep = terms, .longest = longestWholeSum};
      return initial.with(sumInBlocks(kernel, loop, dtype, {initial.value()}, addRange)[0]);
    };
    auto overInner = [&](Index outer, const Number &before) {
      auto take = [&](Index inner, Lanes lanes, const Number &partial) {
        Number value = element(stepAt(start, outer, inner, lanes));
        return combine(partial, value.where(lanes.mask, identity));
      };
      Number whole = sweep(floorDiv(innerLength, rowLanes), 1, before,
                           [&](Index vector, const Number &partial) {
                             return take(vector * rowLanes, {rowLanes, nullptr}, partial);
                           });
      return whole.with(lastPartialVector(
          emit, innerLength, rowLanes, {whole.value()},
          [&](Index inner, Lanes lanes) { return Values{take(inner, lanes, whole).value()}; })[0]);
    };
    Number result = sweep(outerLength, ceilDiv(innerLength, rowLanes), identity, overInner);
    return rowsAtOnce == 1 ? result.acrossLanes(combine) : result;
  }

  Number sum(const Point &start, function_ref<Number(const Step &)> element) {
    return fold(start, Reduction::Sum, element, std::plus<>());
  }

  /// Makes the anchor's result at each step, and stores what depends on it.
  void finish(const Point &start, function_ref<Number(const Step &)> result) {
    emit.loop(0, emit.dim(outerLength), 1, [&](Index outer) {
      forEachVector(emit, innerLength, rowLanes, [&](Index inner, Lanes lanes) {
        Step step = stepAt(start, outer, inner, lanes);
        sink.put(step.point, result(step));
      });
    });
  }

  void finishScaled(const Point &start, const Number &divisor,
                    function_ref<Number(const Step &)> dividend) {
    Number scale = (1 / divisor).splat(width);
    finish(start, [&](const Step &step) { return dividend(step) * scale; });
  }

  //===--- Elements -------------------------------------------------------------------------===//

  Number firstRead(const Step &step) {
    Elements elements(kernel, step.point);
    Number element = elements.of(input).to(dtype);
    elements.store(prologueStores);
    return element;
  }

  /// Whether a row is as quick to read from the input as from a copy.
  bool rereads() const {
    auto source = input.getDefiningOp<LoadOp>();
    return source && rowLanes > 1 && dtypeOf(input) == dtype &&
           mergedStride(shape, stridesOf(source, shape.size()), row.getInner()) == Dim(1);
  }

  Number keepInput(const Step &step) {
    return rereads() ? firstRead(step) : save(step, firstRead(step));
  }

  Number inputAgain(const Step &step) {
    return rereads() ? Elements(kernel, step.point).of(input) : load(step);
  }

  Number save(const Step &step, const Number &value) {
    value.write(step.slot, {width, nullptr});
    return value;
  }

  Number load(const Step &step) { return Number::read(emit, step.slot, dtype, {width, nullptr}); }

  Number identityFor(Reduction kind) {
    return Number::constant(emit, identityOf(kind, dtype), width);
  }

  Number mean(const Number &total) { return meanOf(emit, total, outerLength * innerLength); }

  Value input;
  /// The type that sums are kept in.
  DType dtype;
  NestAttr row;
  /// Lanes hold either several rows or several elements of one, so one of the first two is 1.
  int64_t rowsAtOnce, rowLanes, width;
  /// The lengths of the two loops over a row.
  Dim outerLength, innerLength;
  SmallVector<StoreOp> prologueStores;
  /// Scratch memory for one row, padded to whole vectors.
  Value saved;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, RowwiseSchedule schedule) {
  return std::make_unique<RowwiseGenerator>(kernel, schedule);
}

} // namespace glassine
