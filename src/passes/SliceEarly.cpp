#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

/// For each operand, the axis to cut, or nothing if all of it is needed.
using Cuts = SmallVector<std::optional<int64_t>>;

/// The axis of `operand` that broadcasts to `axis` of `result`, unless it only repeats.
static std::optional<int64_t> broadcastAxis(Value operand, Value result, int64_t axis) {
  axis -= rankOf(result) - rankOf(operand);
  return axis >= 0 && shapeOf(operand)[axis] != 1 ? std::optional(axis) : std::nullopt;
}

/// How to compute only a part of one axis of the op's result. Empty if it cannot be done.
static Cuts cutsFor(Operation *op, int64_t axis) {
  auto broadcastCuts = [&]() -> Cuts {
    return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return broadcastAxis(operand, op->getResult(0), axis);
    });
  };
  return llvm::TypeSwitch<Operation *, Cuts>(op)
      .Case<MapOp, QuantizeOp, DequantizeOp>([&](Operation *) {
        // A check must still fail on the elements that nobody wants.
        return checksOf(op).empty() ? broadcastCuts() : Cuts();
      })
      .Case([&](MatMulOp product) -> Cuts {
        if (axis == rankOf(product) - 1)
          return {};
        Cuts cuts = broadcastCuts();
        if (axis == rankOf(product) - 2)
          cuts[1] = std::nullopt;
        return cuts;
      })
      .Case(
          [&](BlockMatMulOp product) { return axis == rankOf(product) - 1 ? Cuts() : Cuts{axis}; })
      .Case<NormOp, SoftmaxOp, ReduceOp>([&](auto sweep) {
        return llvm::is_contained(sweep.getAxes(), axis) ? Cuts() : Cuts{axis};
      })
      .Case([&](TransposeOp transpose) { return Cuts{transpose.getPermutation()[axis]}; })
      .Case([&](ReshapeOp reshape) {
        ArrayRef<Dim> from = shapeOf(reshape.getInput()), to = shapeOf(reshape);
        for (int64_t source = 0; source < std::ssize(from); ++source)
          if (from[source] == to[axis] &&
              product(from.take_front(source)) == product(to.take_front(axis)) &&
              product(from.drop_front(source)) == product(to.drop_front(axis)))
            return Cuts{source};
        return Cuts();
      })
      .Default([](Operation *) { return Cuts(); });
}

static Value sliceAlong(GraphBuilder &emit, Value input, int64_t axis, const Dim &start,
                        const Dim &length) {
  Shape starts(rankOf(input), Dim(0)), shape(shapeOf(input));
  std::tie(starts[axis], shape[axis]) = std::pair(start, length);
  return emit.slice(input, starts, Axes(rankOf(input), 1), shape);
}

/// The one axis of which a slice takes a stretch.
static std::optional<int64_t> cutAxis(SliceOp slice) {
  auto cut = llvm::filter_to_vector(axisRange(0, rankOf(slice)), [&](int64_t axis) {
    return shapeOf(slice)[axis] != shapeOf(slice.getInput())[axis];
  });
  bool isPlain =
      cut.size() == 1 && llvm::all_of(slice.getSteps(), [](int64_t step) { return step == 1; });
  return isPlain && shapeOf(slice.getInput())[cut[0]] != 1 ? std::optional(cut[0]) : std::nullopt;
}

/// A gather at one constant index is a slice, as when a classifier picks its token.
static void turnIntoSlice(const Rewriter &rewriter, GatherOp gather) {
  Value data = gather.getData();
  if (gather.getIndices().size() != 1 || !data.hasOneUse() || !data.getDefiningOp())
    return;
  Value indices = gather.getIndices().front();
  std::optional<Constant> constant = Constant::of(indices);
  std::optional<double> number =
      constant && constant->size() == 1 ? uniformValue(indices) : std::nullopt;
  ArrayRef<int64_t> axes = gather.getAxes();
  int64_t axis = llvm::find(axes, -1) - axes.begin();
  auto kept = llvm::filter_to_vector(axes, [](int64_t to) { return to >= 0; });
  Shape others(shapeOf(data));
  others.erase(others.begin() + axis);
  if (!number || std::abs(*number) > INT32_MAX || !llvm::is_sorted(kept) ||
      permute(shapeOf(gather), kept) != others || product(shapeOf(gather)) != product(others) ||
      cutsFor(data.getDefiningOp(), axis).empty())
    return;
  auto index = static_cast<int64_t>(*number);
  Dim length = shapeOf(data)[axis], needed = index < 0 ? -index : index + 1;
  if (length.isConstant() && !provablyAtMost(needed, length))
    return;
  rewriter.replace(
      Rewrite::SliceEarly, gather, {}, "one constant index makes a slice", [&](GraphBuilder &emit) {
        if (!provablyAtMost(needed, length))
          emit.guard(needed, Relation::AtMost, length, format("index {0} is out of range", index));
        return emit.reshape(
            sliceAlong(emit, data, axis, index < 0 ? length + index : Dim(index), 1),
            shapeOf(gather));
      });
}

/// If all users take the same part of the op's result, computes only that.
static void narrow(const Rewriter &rewriter, Operation *op) {
  SmallVector<SliceOp> slices;
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    if (!slice || slice->getBlock() != op->getBlock() ||
        (!slices.empty() &&
         (slice.getType() != slices[0].getType() ||
          slice->getPropertiesAsAttribute() != slices[0]->getPropertiesAsAttribute())))
      return;
    slices.push_back(slice);
  }
  if (slices.empty())
    return;
  llvm::sort(slices, [](SliceOp a, SliceOp b) { return a->isBeforeInBlock(b); });
  SliceOp first = slices.front();
  std::optional<int64_t> axis = cutAxis(first);
  Cuts cuts = axis ? cutsFor(op, *axis) : Cuts();
  if (cuts.empty())
    return;

  StringRef what = "only the part that is used is computed";
  Value part = rewriter.replace(Rewrite::SliceEarly, first, op, what, [&](GraphBuilder &emit) {
    SmallVector<Value> operands(op->getOperands());
    for (auto [operand, cut] : llvm::zip(operands, cuts)) {
      if (!cut)
        continue;
      // The nodes of the slice pass to whatever takes its place, which is the operand's own work.
      Location own =
          mergeNodes(op->getContext(), (operand.getDefiningOp() ? operand.getLoc() : op->getLoc()));
      operand = sliceAlong(emit, operand, *cut, first.getStarts()[*axis], shapeOf(first)[*axis]);
      operand.setLoc(own);
    }
    Operation *narrowed = mlir::OpBuilder(first).clone(*op);
    narrowed->setOperands(operands);
    narrowed->setLoc(withPartOf(mergeNodes(op->getContext(), op->getLoc()), op->getResult(0),
                                first.getStarts(), shapeOf(first)));
    narrowed->getResult(0).setType(first.getType());
    return narrowed->getResult(0);
  });
  for (SliceOp other : llvm::drop_begin(slices))
    if (part)
      rewriter.replace(Rewrite::SliceEarly, other, {}, what, [&](GraphBuilder &) { return part; });
}

void sliceEarly(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    if (auto gather = dyn_cast<GatherOp>(op))
      turnIntoSlice(rewriter, gather);
  });
  // Users first, so that a slice travels as far as it can. A step erases only its op and those.
  std::vector<Operation *> ops = opsIn(graphOf(module));
  for (Operation *op : llvm::reverse(ops))
    if (op->getNumResults() == 1)
      narrow(rewriter, op);
}

} // namespace glassine
