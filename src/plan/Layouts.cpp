#include "plan/Layouts.h"

#include "ir/ops/GraphOps.h"
#include "ir/ops/OpRoles.h"
#include "target/TypicalSizes.h"
#include "llvm/ADT/SetVector.h"

namespace glassine {

std::optional<View> viewThrough(Operation *op, const View &operand) {
  ArrayRef<Dim> from = shapeOf(op->getOperand(0)), to = shapeOf(op->getResult(0));
  View view = operand;
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    view.strides = permute<Dim>(operand.strides, transpose.getPermutation());
  } else if (isa<BroadcastOp>(op)) {
    view.strides = broadcastStrides(from, operand.strides, to.size());
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    for (auto [stride, start, step, extent] :
         llvm::zip(view.strides, slice.getStarts(), slice.getSteps(), to)) {
      view.offset += start * stride;
      // A step that is never taken may be large enough to overflow.
      stride *= extent.range().high > 1 ? step : 1;
    }
  } else if (cast<ReshapeOp>(op).getSameAxes()) {
    return view;
  } else if (std::optional<Shape> strides = reshapedStrides(from, operand.strides, to)) {
    view.strides = *strides;
  } else {
    return std::nullopt;
  }
  return view;
}

Axes memoryOrder(ArrayRef<Dim> shape, ArrayRef<Dim> strides) {
  SmallVector<double> distance;
  for (auto [extent, stride] : llvm::zip(shape, strides))
    distance.push_back(extent == 1 || stride == 0 ? INFINITY : std::abs(typicalValue(stride)));
  Axes order = axisRange(0, std::ssize(shape));
  llvm::stable_sort(order, [&](int64_t a, int64_t b) { return distance[a] > distance[b]; });
  return order;
}

bool spansShape(ArrayRef<Dim> shape, ArrayRef<Dim> strides) {
  return llvm::all_of(llvm::zip(shape, strides),
                      [](auto axis) { return std::get<0>(axis) == 1 || std::get<1>(axis) != 0; });
}

bool hasShortLines(ArrayRef<Dim> shape, ArrayRef<Dim> strides) {
  constexpr int64_t shortLine = 4;
  Axes order = memoryOrder(shape, strides);
  return order.size() > 1 && provablyAtMost(shape[order.back()], shortLine) &&
         !mergedStride(shape, strides, ArrayRef(order).take_back(2));
}

bool sameStrides(ArrayRef<Dim> shape, ArrayRef<Dim> strides, ArrayRef<Dim> others) {
  return broadcastStrides(shape, strides, shape.size()) ==
         broadcastStrides(shape, others, shape.size());
}

Axes withInnermost(int64_t rank, int64_t axis) {
  Axes order = rowMajor(rank);
  std::ranges::stable_partition(order, [&](int64_t other) { return other != axis; });
  return order;
}

/// Fewer channels than this fill so little of a vector that their place does not matter.
constexpr int64_t leastChannels = 8;

/// Whether a convolution or a pooling reads `value`, perhaps after a few ops that keep its axes.
static bool feedsWindow(Value value) {
  constexpr size_t maxVisited = 32;
  llvm::SmallSetVector<Value, maxVisited> reached;
  reached.insert(value);
  for (size_t next = 0; next < std::min(reached.size(), maxVisited); ++next) {
    for (mlir::OpOperand &use :
         llvm::make_range(reached[next].use_begin(), reached[next].use_end())) {
      Operation *user = use.getOwner();
      if (windowOf(user) && use.getOperandNumber() == 0)
        return true;
      if ((isPointwise(user) || isa<SliceOp, ConcatOp, NormOp, ReshapeOp>(user)) &&
          rankOf(user->getResult(0)) == rankOf(value) && reached.size() < maxVisited)
        reached.insert(user->getResult(0));
    }
  }
  return false;
}

bool suitsChannelsLast(ReshapeOp reshape, const View &input) {
  if (rankOf(reshape) < 3 || provablyAtMost(shapeOf(reshape)[1], leastChannels))
    return false;
  // Where pixels are being interleaved, a row-major copy would move them a few at a time.
  ArrayRef<Dim> from = shapeOf(reshape.getInput());
  return feedsWindow(reshape) ||
         (provablyAtMost(from.back(), leastChannels) &&
          from[memoryOrder(from, input.strides).back()] == shapeOf(reshape)[1]);
}

std::optional<int64_t> channelAxisOfSamples(GatherOp gather) {
  ArrayRef<Dim> shape = shapeOf(gather);
  auto variesAlong = [&](int64_t axis) {
    return llvm::count_if(gather.getIndices(), [&](Value indices) {
      return broadcastShapes(shapeOf(indices), Shape(shape.size(), Dim(1)))[axis] != 1;
    });
  };
  if (shape.empty() || gather.getAxes().empty() || gather.getAxes().back() >= 0 ||
      variesAlong(rankOf(gather) - 1) < 2)
    return std::nullopt;
  for (int64_t own = rankOf(gather.getData()) - 1; own > 0; --own)
    if (int64_t axis = gather.getAxes()[own];
        axis >= 0 && variesAlong(axis) == 0 && !provablyAtMost(shape[axis], leastChannels - 1))
      return own;
  return std::nullopt;
}

Axes orderForUsers(Value value, ArrayRef<int64_t> order) {
  // A transformer merges its heads with a transpose and a reshape. If the result already lies in
  // the transposed order, both are views. Grouped heads are first joined by another reshape.
  if (auto reshape = value.hasOneUse() ? dyn_cast<ReshapeOp>(*value.user_begin()) : nullptr;
      reshape && rankOf(value) == 5 && order == ArrayRef(rowMajor(5))) {
    ArrayRef<Dim> split = shapeOf(value);
    if (shapeOf(reshape) == ArrayRef<Dim>{split[0], split[1] * split[2], split[3], split[4]} &&
        orderForUsers(reshape, rowMajor(4)) == Axes{0, 2, 1, 3})
      return {0, 3, 1, 2, 4};
  }
  auto transpose = value.hasOneUse() ? dyn_cast<TransposeOp>(*value.user_begin()) : nullptr;
  if (transpose && !order.empty() && transpose.getPermutation().back() == order.back() &&
      llvm::any_of(transpose->getUsers(), llvm::IsaPred<ReshapeOp, ReturnOp>))
    return Axes(transpose.getPermutation());
  return Axes(order);
}

} // namespace glassine
