#include "codegen/generators/Elements.h"
#include "codegen/generators/Generators.h"
#include "codegen/generators/Iteration.h"
#include "codegen/generators/LongSums.h"
#include "ir/ScalarFn.h"
#include "plan/Layouts.h"
#include "plan/OpRoles.h"

namespace glassine {

/// A vectorised sweep has few accumulators, so even short sums can afford blocks.
constexpr int64_t longestWholeSum = 512;

/// Part of a float product may overflow where the whole does not. So it is made as the interpreter
/// makes it: in float64, and in the order of the axes.
static bool isFloatProduct(Operation *anchor) {
  auto reduce = dyn_cast<ReduceOp>(anchor);
  return reduce && reduce.getKind() == Reduction::Product && isFloat(dtypeOf(reduce));
}

/// The order in which the kernel's input, or else its result, lies in memory.
static Axes inputOrder(Kernel &kernel, ArrayRef<Dim> shape) {
  for (LoadOp load : kernel.op.getOps<LoadOp>())
    if (shapeOf(load) == shape && llvm::any_of(load->getUses(), readsPointwise) &&
        spansShape(shape, stridesOf(load, shape.size())))
      return memoryOrder(shape, stridesOf(load, shape.size()));
  return axisRange(0, std::ssize(shape));
}

/// How many rows to sweep together when their elements are neighbours. With a single vector, each
/// step would wait for the last one's sum, and use only part of the cache line that it fetches.
static int64_t rowsAtOnce(Kernel &kernel, DType dtype) {
  constexpr int64_t vectors = 4, mostRows = 32;
  return kernel.op.getVectorized() ? std::min(vectors * kernel.width(dtype), mostRows) : 1;
}

namespace {
/// A row is all the elements that one result depends on. Vectors run along the innermost axis in
/// memory: within a row if that axis is reduced, and otherwise across as many rows as lanes.
class RowGenerator {
public:
  RowGenerator(Kernel &kernel, ArrayRef<int64_t> axes)
      : kernel(kernel), emit(kernel.emit), input(kernel.anchor->getOperand(0)),
        shape(shapeOf(input)), isOrdered(isFloatProduct(kernel.anchor)),
        dtype(isOrdered ? DType::F64 : widened(dtypeOf(input))), order(inputOrder(kernel, shape)),
        alongRow(!order.empty() && llvm::is_contained(axes, order.back())),
        rows(kernel, shape, inOrder(otherAxes(shape.size(), axes)),
             alongRow ? 1 : rowsAtOnce(kernel, dtype)),
        row(kernel, shape, isOrdered ? Axes(axes) : inOrder(axes),
            alongRow && !isOrdered ? kernel.width(dtype) : 1),
        width(std::max(rows.width, row.width)), length(row.outerCount * row.innerCount),
        rowVectors(row.outerCount * ceilDiv(row.innerCount, row.width)) {
    // Whatever does not depend on the anchor is stored during the first sweep.
    llvm::DenseSet<Operation *> later{kernel.anchor};
    for (Operation &op : *kernel.op.getBody())
      if (llvm::any_of(op.getOperands(),
                       [&](Value v) { return later.contains(v.getDefiningOp()); }))
        later.insert(&op);
    for (StoreOp store : kernel.stores)
      (later.contains(store) || shapeOf(store.getValue()) != shape ? lateStores : earlyStores)
          .push_back(store);
  }

  void generate() {
    if (!isa<ReduceOp>(kernel.anchor))
      saved = kernel.scratch(dtype, rowVectors * width);
    int64_t ownCycles = isa<SoftmaxOp>(kernel.anchor) ? 16 : 4;
    Dim cycles = rowVectors * (ownCycles + pointwiseCycles(kernel.op)) + 16;
    forEachPoint(kernel, shape, rows, cycles, [&](const Point &start) {
      if (auto op = dyn_cast<ReduceOp>(kernel.anchor))
        reduce(op, start);
      else if (auto op = dyn_cast<SoftmaxOp>(kernel.anchor))
        softmax(op, start);
      else
        norm(cast<NormOp>(kernel.anchor), start);
    });
  }

private:
  /// A vector of a row, and its place in `saved`.
  struct Step {
    Point point;
    Address slot;
  };
  using Combine = function_ref<Number(Number, Number)>;

  void reduce(ReduceOp op, const Point &start) {
    auto combine = [&](Number partial, Number element) {
      return kernel.suspend(
          start, Number::apply(combinerOf(op.getKind()), {kernel.resume(start, partial), element}));
    };
    kernel.suspend(start, identityFor(op.getKind()));
    Number result = kernel.resume(
        start,
        fold(start, op.getKind(), [&](const Step &step) { return firstRead(step); }, combine));
    if (op.getKind() == Reduction::Mean)
      result = mean(result);
    Elements(kernel, start).withAnchor(result).store(lateStores);
  }

  void softmax(SoftmaxOp op, const Point &start) {
    // This maximum may miss a NaN, which the sum then passes on.
    Number largest =
        fold(
            start, Reduction::Max, [&](const Step &step) { return save(step, firstRead(step)); },
            [](Number a, Number b) { return select(a < b, b, a); })
            .splat(width);
    if (op.getLog())
      return finishLogSoftmax(start, largest);
    Number total = sum(start, [&](const Step &step) {
      return save(step, (load(step) - largest).apply(ScalarFn::Exp));
    });
    finishScaled(start, total, [](const Number &weight) { return weight; });
  }

  /// The 1 of the largest element is kept out of the sum, where it would swallow a tiny rest.
  void finishLogSoftmax(const Point &start, const Number &largest) {
    Number rest = sum(start, [&](const Step &step) {
      Number exponent = load(step) - largest;
      return select(equal(exponent, 0), exponent.like(0), exponent.apply(ScalarFn::Exp));
    });
    Number ones =
        sum(start, [&](const Step &step) { return equal(load(step) - largest, 0).to(dtype); });
    Number logTotal = (rest + (ones - 1)).apply(ScalarFn::Log1p).splat(width);
    finish(start, [&](const Number &x) { return x - largest - logTotal; });
  }

  /// Centres before it squares, which stays accurate when the mean dwarfs the spread.
  void norm(NormOp op, const Point &start) {
    Number centre;
    auto first = [&](const Step &step) { return save(step, firstRead(step)); };
    if (op.getCentered())
      centre = mean(sum(start, first)).splat(width);
    auto deviation = [&](const Number &x) { return centre ? x - centre : x; };
    Number variance = mean(sum(start, [&](const Step &step) {
      Number difference = deviation(centre ? load(step) : first(step));
      return difference * difference;
    }));
    finishScaled(start, (variance + op.getEpsilon().convertToDouble()).apply(ScalarFn::Sqrt),
                 deviation);
  }

  //===--- Sweeps over a row ----------------------------------------------------------------===//

  Step stepAt(const Point &start, Index outer, Index inner, Lanes lanes) {
    Point point = start.at(row.outer, outer);
    point = alongRow ? point.at(row.inner, inner, lanes) : point.at(row.inner, inner);
    Index position = outer * emit.dim(ceilDiv(row.innerCount, row.width) * row.width) + inner;
    return {point, {.buffer = saved, .offset = position * rows.width}};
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
      SumLoop loop{.steps = steps,
                   .termsPerStep = terms,
                   .place = isa<ReduceOp>(kernel.anchor) ? &start : nullptr};
      if (kernel.op.getVectorized())
        loop.longest = longestWholeSum;
      return initial.with(sumInBlocks(kernel, loop, dtype, {initial.value()}, addRange)[0]);
    };
    auto overInner = [&](Index outer, const Number &before) {
      auto take = [&](Index inner, Lanes lanes, const Number &partial) {
        Number value = element(stepAt(start, outer, inner, lanes));
        return combine(partial, value.where(lanes.mask, identity));
      };
      Number whole = sweep(floorDiv(row.innerCount, row.width), 1, before,
                           [&](Index vector, const Number &partial) {
                             return take(vector * row.width, {row.width, nullptr}, partial);
                           });
      return whole.with(lastPartialVector(
          emit, row.innerCount, row.width, {whole.value()},
          [&](Index inner, Lanes lanes) { return Values{take(inner, lanes, whole).value()}; })[0]);
    };
    Number result = sweep(row.outerCount, ceilDiv(row.innerCount, row.width), identity, overInner);
    return alongRow ? result.acrossLanes(combine) : result;
  }

  Number sum(const Point &start, function_ref<Number(const Step &)> element) {
    return fold(start, Reduction::Sum, element, std::plus<>());
  }

  /// Makes the anchor's result from each saved value, and stores what depends on it.
  void finish(const Point &start, function_ref<Number(const Number &)> result) {
    emit.loop(0, emit.dim(row.outerCount), 1, [&](Index outer) {
      forEachVector(emit, row.innerCount, row.width, [&](Index inner, Lanes lanes) {
        Step step = stepAt(start, outer, inner, lanes);
        Elements(kernel, step.point).withAnchor(result(load(step))).store(lateStores);
      });
    });
  }

  void finishScaled(const Point &start, const Number &divisor,
                    function_ref<Number(const Number &)> dividend) {
    bool multiply = kernel.op.getVectorized();
    Number scale = (multiply ? 1 / divisor : divisor).splat(width);
    finish(start,
           [&](const Number &x) { return multiply ? dividend(x) * scale : dividend(x) / scale; });
  }

  //===--- Elements -------------------------------------------------------------------------===//

  Number firstRead(const Step &step) {
    Elements elements(kernel, step.point);
    Number element = elements.of(input).to(dtype);
    elements.store(earlyStores);
    return element;
  }

  Number save(const Step &step, const Number &value) {
    value.write(step.slot, {width, nullptr});
    return value;
  }

  Number load(const Step &step) { return Number::read(emit, step.slot, dtype, {width, nullptr}); }

  Number identityFor(Reduction kind) {
    return Number::constant(emit, identityOf(kind, dtype), width);
  }

  Number mean(const Number &total) {
    // The integer mean of nothing is 0, not a trap.
    Index count = emit.dim(isFloat(dtype) ? length : max(length, 1));
    Number divisor(emit, DType::I64, emit.sequence(count, 0, total.width()));
    DType wide = isFloat(dtype) || dtype == DType::U64 ? dtype : DType::I64;
    return (total.to(wide) / divisor.to(wide)).to(dtype);
  }

  Axes inOrder(ArrayRef<int64_t> axes) const {
    return llvm::filter_to_vector<4>(order, [&](int64_t a) { return llvm::is_contained(axes, a); });
  }

  Kernel &kernel;
  Emitter &emit;
  Value input;
  ArrayRef<Dim> shape;
  bool isOrdered;
  /// What sums are kept in.
  DType dtype;
  Axes order;
  bool alongRow;
  /// The loops over all rows, and over one.
  LoopNest rows, row;
  int64_t width;
  Dim length, rowVectors;
  /// Scratch memory for one row, padded to whole vectors.
  Value saved;
  SmallVector<StoreOp> earlyStores, lateStores;
};
} // namespace

void generateRowwise(Kernel &kernel) {
  auto axes = cast<mlir::DenseI64ArrayAttr>(*kernel.anchor->getInherentAttr("axes"));
  RowGenerator(kernel, axes).generate();
}

} // namespace glassine
