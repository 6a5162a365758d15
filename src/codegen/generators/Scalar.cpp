// The textbook loops for every op, which `-O0` uses. They have their own loops and formulas, so
// they and the tuned generators are a check on each other.
//
// The sum of a product, a window or a reduction is kept in the result's own memory if it has that
// type, so that each step is a store that a trace can show. A very long sum goes in blocks instead.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/LongSums.h"
#include "codegen/generators/common/Weights.h"
#include "codegen/generators/common/WindowInput.h"
#include "ir/ScalarFn.h"
#include "ir/ops/OpRoles.h"
#include "plan/KernelBody.h"

#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

namespace {
class ScalarGenerator : public PointGenerator {
public:
  ScalarGenerator(Kernel &kernel, ScalarSchedule schedule)
      : PointGenerator(kernel, schedule.getNest(), schedule.getPiece()), anchor(kernel.anchor),
        row(schedule.getRow()), terms(permute(shape, row)) {
    if (WindowAttr window = anchor ? windowOf(anchor) : nullptr)
      terms = toDims(window.getSize());
    if (kernel.has<MatMulOp, BlockMatMulOp, ConvOp>())
      terms.push_back(depthOf(anchor));
    if (kernel.has<ReduceOp>())
      prologueStores = sink.takePrologueStores();
  }

private:
  /// Takes the term with those indices into a partial result.
  using Step = function_ref<Number(ArrayRef<Index> term, const Number &partial)>;

  void emitPoint(const Point &point) override {
    if (!anchor)
      return Elements(kernel, point).store(kernel.stores);
    if (auto scatter = dyn_cast<ScatterOp>(anchor))
      return Elements(kernel, point).scatter(scatter);
    dtype = isFloatProduct(anchor) ? DType::F64 : widened(dtypeOf(anchor->getResult(0)));
    auto whole = [&] { compute(point, /*isLong=*/false); };
    auto inBlocks = [&] { compute(point, /*isLong=*/true); };
    Dim length = isFloat(dtype) && isSum() ? product(terms) : 0;
    if (provablyAtMost(length, longestPlainSum))
      whole();
    else if (provablyAtMost(longestPlainSum + 1, length))
      inBlocks();
    else
      emit.when(emit.less(longestPlainSum, emit.dim(length)), inBlocks, whole);
  }

  Reduction reduction() const {
    return llvm::TypeSwitch<Operation *, Reduction>(anchor)
        .Case<ReduceOp, ScanOp, PoolOp>([](auto op) { return op.getKind(); })
        .Default([](Operation *) { return Reduction::Sum; });
  }

  /// A scan does not count, since each of its partial sums is a result.
  bool isSum() const { return combinerOf(reduction()) == ScalarFn::Add && !isa<ScanOp>(anchor); }

  void compute(const Point &point, bool isLong) {
    hasLongSums = isLong;
    llvm::TypeSwitch<Operation *>(anchor)
        .Case<MatMulOp, BlockMatMulOp, ConvOp, PoolOp, ReduceOp, ScanOp, SoftmaxOp, NormOp>(
            [&](auto op) { compute(op, point); });
  }

  //===--- The ops --------------------------------------------------------------------------===//

  void compute(MatMulOp op, const Point &point) {
    TensorAccess lhs = kernel.source(op.getLhs());
    accumulate(point, [&](ArrayRef<Index> k, const Number &sum) {
      SmallVector<Index> left(point.indices()), right(point.indices());
      left.end()[-1] = right.end()[-2] = k[0];
      Number x =
          Number::read(emit, lhs.element(broadcastIndices(left, lhs.shape())), lhs.dtype(), {});
      return addProduct(point, sum, x, broadcastIndices(right, shapeOf(op.getRhs())));
    });
  }

  void compute(BlockMatMulOp op, const Point &point) {
    auto element = [&](Value operand, ArrayRef<Index> indices) {
      TensorAccess memory = kernel.source(operand);
      return Number::read(emit, memory.element(indices.take_back(rankOf(operand))), memory.dtype(),
                          {});
    };
    int64_t size = blockSizeOf(op), bits = op.getBits();
    accumulate(point, [&](ArrayRef<Index> k, const Number &sum) {
      SmallVector<Index> left(point.indices());
      Index column = std::exchange(left.back(), k[0]), block = k[0] / size,
            bit = k[0] % size * bits;
      Number shift = Number(emit, DType::I64, emit.sequence(bit % 8, 0, 1)).to(DType::U8);
      Number code = (element(op.getCodes(), {column, block, bit / 8}) >> shift) & ((1 << bits) - 1);
      Number steps = code.to(dtype) - element(op.getZeros(), {column, block}).to(dtype);
      Number weight = steps * element(op.getScales(), {column, block}).to(dtype);
      return element(op.getLhs(), left).mulAdd(weight, sum, kernel.op.getFma());
    });
  }

  void compute(ConvOp op, const Point &point) {
    Index output = point.indices()[1];
    Index group =
        op.getGroups() == 1 ? 0 : output / emit.dim(max(floorDiv(shape[1], op.getGroups()), 1));
    accumulate(point, [&](ArrayRef<Index> term, const Number &sum) {
      ArrayRef<Index> tap = term.drop_back();
      SmallVector<Index> weight{output, term.back()};
      llvm::append_range(weight, tap);
      return addProduct(point, sum,
                        underTap(point, group * emit.dim(depthOf(op)) + term.back(), tap), weight);
    });
  }

  void compute(PoolOp, const Point &point) {
    accumulate(point, [&](ArrayRef<Index> tap, const Number &partial) {
      return combine(partial, underTap(point, point.indices()[1], tap).to(dtype));
    });
  }

  void compute(ReduceOp op, const Point &start) {
    accumulate(start, [&](ArrayRef<Index> term, const Number &partial) {
      Elements elements(kernel, inRow(start, term));
      elements.store(prologueStores);
      return combine(partial, elements.of(op.getInput()).to(dtype));
    });
  }

  void compute(ScanOp op, const Point &start) {
    fold(op.getKind(), [&](ArrayRef<Index> term, const Number &partial) {
      Elements elements(kernel, inRow(start, term));
      Number total = combine(partial, elements.of(op.getInput()));
      elements.withAnchor(total).store(kernel.stores);
      return total;
    });
  }

  void compute(SoftmaxOp op, const Point &start) {
    // This maximum may miss a NaN, which the sum then passes on.
    Number largest = fold(Reduction::Max, [&](ArrayRef<Index> term, const Number &before) {
      Number x = inputAt(start, term);
      return select(before < x, x, before);
    });
    auto power = [&](const Number &x) { return (x - largest).apply(ScalarFn::Exp); };
    if (!op.getLog()) {
      Value powers = kernel.scratch(dtype, product(terms));
      auto slot = [&](ArrayRef<Index> term) -> Address {
        Index position = 0;
        for (auto [index, extent] : llvm::zip(term, terms))
          position = position * emit.dim(extent) + index;
        return {.buffer = powers, .offset = position};
      };
      Number total = fold(Reduction::Sum, [&](ArrayRef<Index> term, const Number &sum) {
        Number weight = power(inputAt(start, term));
        weight.write(slot(term), {});
        return sum + weight;
      });
      return putRow(start, [&](ArrayRef<Index> term) {
        return Number::read(emit, slot(term), dtype, {}) / total;
      });
    }
    // The 1 of the largest element is kept out of the sum, where it would swallow a tiny rest.
    Number rest = sumOverRow(
        start, [&](const Number &x) { return select(equal(x - largest, 0), x.like(0), power(x)); });
    Number ones =
        sumOverRow(start, [&](const Number &x) { return equal(x - largest, 0).to(dtype); });
    Number logTotal = (rest + (ones - 1)).apply(ScalarFn::Log1p);
    putRow(start, [&](ArrayRef<Index> term) { return inputAt(start, term) - largest - logTotal; });
  }

  void compute(NormOp op, const Point &start) {
    auto rounded = [&](const Number &x) {
      return op.getStepwise() ? x.to(dtypeOf(op)).to(dtype) : x;
    };
    Number centre;
    if (op.getCentered())
      centre = rounded(meanOf(emit, sumOverRow(start, std::identity()), product(terms)));
    auto deviation = [&](const Number &x) { return centre ? rounded(x - centre) : x; };
    Number squares = sumOverRow(start, [&](const Number &x) {
      Number difference = deviation(x);
      return rounded(difference * difference);
    });
    Number variance = rounded(meanOf(emit, squares, product(terms)));
    Number spread =
        rounded(rounded(variance + op.getEpsilon().convertToDouble()).apply(ScalarFn::Sqrt));
    putRow(start, [&](ArrayRef<Index> term) {
      Number difference = deviation(inputAt(start, term));
      return op.getReciprocal() ? difference * rounded(1 / spread) : difference / spread;
    });
  }

  //===--- Terms ----------------------------------------------------------------------------===//

  Number combine(const Number &partial, const Number &term) const {
    return Number::apply(combinerOf(reduction()), {partial, term});
  }

  Number addProduct(const Point &point, const Number &sum, const Number &x,
                    ArrayRef<Index> weight) {
    SmallVector<Number> factors{x.to(dtype), weightsAt(kernel, weight, {}).to(dtype)};
    for (auto [factor, zero] : llvm::zip(factors, zeroPointsOf(anchor)))
      factor = factor - Elements(kernel, point).of(zero).to(dtype);
    return factors[0].mulAdd(factors[1], sum, kernel.op.getFma());
  }

  /// The input under one tap of the window of `output`.
  Number underTap(const Point &output, Index channel, ArrayRef<Index> tap) {
    WindowAttr window = windowOf(anchor);
    TensorAccess input = kernel.source(anchor->getOperand(0));
    SmallVector<Index> indices{output.indices()[0], channel};
    Value inside;
    for (auto [axis, stride, dilation, before] :
         llvm::enumerate(window.getStrides(), window.getDilations(), window.getBefore())) {
      indices.push_back(output.indices()[axis + 2] * stride + tap[axis] * dilation -
                        emit.dim(before));
      if (hasPadding(window))
        inside = emit.both(inside, emit.inRange(indices.back(), emit.dim(input.shape()[axis + 2])));
    }
    Address address = input.element(indices);
    address.valid = inside;
    return Number::read(emit, address, input.dtype(), {}).where(inside, paddingOf(kernel));
  }

  Point inRow(Point point, ArrayRef<Index> term) const {
    for (auto [axis, index] : llvm::zip(row, term))
      point = point.at(axis, index);
    return point;
  }

  Number inputAt(const Point &start, ArrayRef<Index> term) {
    return Elements(kernel, inRow(start, term)).of(anchor->getOperand(0)).to(dtype);
  }

  //===--- Loops over the terms -------------------------------------------------------------===//

  using Body = function_ref<Values(ArrayRef<Index> term, const Values &carried)>;

  /// One loop for each of `terms` that `outer` has no index for.
  Values forEachTerm(const Values &initial, Body body, ArrayRef<Index> outer = {}) {
    if (outer.size() == terms.size())
      return body(outer, initial);
    return emit.loop(0, emit.dim(terms[outer.size()]), 1, initial,
                     [&](Index index, const Values &carried) {
                       SmallVector<Index> term(outer);
                       term.push_back(index);
                       return forEachTerm(carried, body, term);
                     });
  }

  /// Combines the terms in a register.
  Number fold(Reduction kind, Step step) {
    Number none = Number::constant(emit, identityOf(kind, dtype), 1);
    auto take = [&](ArrayRef<Index> term, const Values &partial) {
      return Values{step(term, none.with(partial[0])).value()};
    };
    if (!hasLongSums || combinerOf(kind) != ScalarFn::Add)
      return none.with(forEachTerm({none.value()}, take)[0]);
    auto addRange = [&](Index begin, Index end, const Values &before) {
      return emit.loop(begin, end, 1, before, [&](Index number, const Values &partial) {
        return take(unflatten(emit, number, terms), partial);
      });
    };
    return none.with(sumInBlocks(kernel, {product(terms)}, dtype, {none.value()}, addRange)[0]);
  }

  /// Combines the terms into the anchor's result at `point`, in its own memory if it has any.
  void accumulate(const Point &point, Step step) {
    bool isMean = reduction() == Reduction::Mean;
    auto finish = [&](const Sink &to, const Number &total) {
      to.put(point, isMean ? meanOf(emit, total, product(terms)) : total);
    };
    const StoreOp *own = llvm::find_if(kernel.stores, [&](StoreOp store) {
      return !store.getExtreme() && store.getValue().getDefiningOp() == anchor &&
             dtypeOf(store.getValue()) == dtype;
    });
    if (hasLongSums || own == kernel.stores.end())
      return finish(sink, fold(reduction(), step));
    Address place = kernel.access(*own).at(point);
    Number::constant(emit, identityOf(reduction(), dtype), 1).write(place, {});
    forEachTerm({}, [&](ArrayRef<Index> term, const Values &none) {
      step(term, Number::read(emit, place, dtype, {})).write(place, {});
      return none;
    });
    finish(isMean ? sink : sink.without(*own), Number::read(emit, place, dtype, {}));
  }

  Number sumOverRow(const Point &start, function_ref<Number(const Number &)> termOf) {
    return fold(Reduction::Sum, [&](ArrayRef<Index> term, const Number &sum) {
      return sum + termOf(inputAt(start, term));
    });
  }

  void putRow(const Point &start, function_ref<Number(ArrayRef<Index> term)> resultAt) {
    forEachTerm({}, [&](ArrayRef<Index> term, const Values &none) {
      sink.put(inRow(start, term), resultAt(term));
      return none;
    });
  }

  Operation *anchor;
  ArrayRef<int64_t> row;
  /// The extents of the loops over all that one result depends on: a row, or taps and channels.
  Shape terms;
  SmallVector<StoreOp> prologueStores;
  /// The type that sums are kept in.
  DType dtype{};
  /// Whether the code that is being emitted is the version for very long sums.
  bool hasLongSums = false;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, ScalarSchedule schedule) {
  return std::make_unique<ScalarGenerator>(kernel, schedule);
}

} // namespace glassine
