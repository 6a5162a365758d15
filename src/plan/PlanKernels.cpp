#include "passes/Widening.h"
#include "plan/Contraction.h"
#include "plan/OpRoles.h"
#include "plan/Planner.h"
#include "plan/Winograd.h"
#include "plan/Work.h"
#include "support/Error.h"

namespace glassine {

//===--- Layouts ----------------------------------------------------------------------------===//

/// The row-major order, but with `axis` last if it is one of them.
static Axes withInnermost(int64_t rank, int64_t axis) {
  Axes order = axisRange(0, rank);
  std::ranges::stable_partition(order, [&](int64_t other) { return other != axis; });
  return order;
}

Axes Planner::followInputs(Value result, ArrayRef<Value> inputs) {
  for (Value input : inputs) {
    if (rankOf(input) != rankOf(result) || Constant::of(input))
      continue;
    Shape strides = broadcastStrides(shapeOf(input), memory.find(input).strides, rankOf(input));
    if (spansShape(shapeOf(result), strides))
      return memoryOrder(shapeOf(input), strides);
  }
  return rowMajor(result);
}

Axes Planner::chooseOrder(Value value, ArrayRef<int64_t> wanted) {
  ArrayRef<Dim> shape = shapeOf(value);
  if (!sameStrides(shape, denseStrides(shape, wanted), denseStrides(shape)) &&
      decisions.allow(
          Rewrite::ChooseLayout, value.getLoc(),
          format("lies with its axes in the order [{0}]", llvm::iterator_range(wanted))))
    return Axes(wanted);
  return rowMajor(value);
}

static bool isOnlyOnScores(Value value, const Fusion &fusion) {
  return !value.use_empty() && llvm::all_of(value.getUsers(), [&](Operation *user) {
    auto reshape = dyn_cast<ReshapeOp>(user);
    return reshape ? shapeOf(reshape).take_back(2) == shapeOf(value).take_back(2) &&
                         isOnlyOnScores(reshape, fusion)
                   : fusion.onScores.contains(user);
  });
}

Axes Planner::loopOrder(const FusionGroup &group, Value result, ArrayRef<Value> inputs) {
  if (llvm::isa_and_present<ConvOp, PoolOp>(group.anchor))
    return channelsLast(rankOf(result));
  if (llvm::isa_and_present<MatMulOp>(group.anchor))
    return rowMajor(result);
  // Attention's lanes hold queries, so that is how it reads a mask.
  int64_t rank = rankOf(result);
  if (!group.anchor && rank >= 2 && isOnlyOnScores(result, fusion))
    return withInnermost(rank, rank - 2);
  return followInputs(result, inputs);
}

View Planner::windowInput(Operation *op) {
  Value input = op->getOperand(0);
  View view = memory.find(input);
  auto conv = dyn_cast<ConvOp>(op);
  bool wantsChannelsLast =
      isChannelwise(op) || hasPadding(conv.getWindow()) || !hasFewChannels(conv);
  if (!wantsChannelsLast || view.strides[1] == 1 || shapeOf(input)[1] == 1 ||
      !decisions.allow(Rewrite::ChooseLayout, op->getLoc(), "reads a channels-last copy"))
    return view;
  return copied(input, channelsLast(rankOf(input)), op->getLoc());
}

//===--- Fused kernels ----------------------------------------------------------------------===//

int64_t Planner::setTile(KernelBuilder &builder, Operation *op, Tile tile) {
  int64_t width = tile.vectors * target.lanes(dtypeOf(op->getResult(0)));
  builder.kernel().setTile(ArrayRef{tile.rows, tile.vectors});
  decisions.note("tile", op->getLoc(), format("{0} rows by {1} columns", tile.rows, width));
  return width;
}

Value Planner::prepareWinograd(KernelBuilder &builder, Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  std::optional<Constant> weights = Constant::of(op->getOperand(1));
  if (!conv || !weights || !suitsWinograd(conv) || !decisions.isEnabled(Rewrite::PackWeights) ||
      weights->withoutBroadcast().size() < weights->size())
    return nullptr;
  int64_t side = chooseWinograd(conv, target, maxWinogradGrowth - winogradBytes);
  if (side == 0) {
    decisions.decline(
        Rewrite::Winograd, op->getLoc(),
        "it has too few channels or pixels to gain, or the weights have grown enough");
    return nullptr;
  }
  if (!decisions.allow(Rewrite::Winograd, op->getLoc(),
                       format("makes {0} by {0} outputs at a time", side)))
    return nullptr;
  Contraction plane = Contraction::of(op);
  plane.rows = Dim::symbol("patches");
  plane.taps = 1;
  int64_t width = setTile(builder, op, chooseTile(plane, DType::F32, target));
  builder.kernel().setWinograd(side);
  winogradBytes += winogradGrowth(conv, side);
  // The plain weights follow, for outputs that the method would spoil. Most runs never touch them.
  Constant transformed =
      packWinogradPanels(*weights, Winograd(side), width, nameOf(conv.getWeights()));
  Constant plain = *packPanels(op, *weights, width);
  Constant packed =
      Constant::concat({transformed.reshape(transformed.size()), plain.reshape(plain.size())}, 0);
  return builder.loadPanels(conv.getWeights(), memory.weights(conv.getWeights(), packed), width);
}

Value Planner::prepareContraction(KernelBuilder &builder, Operation *op) {
  if (!builder.kernel().getVectorized())
    return nullptr;
  Value weights = op->getOperand(1);
  if (Value transformed = prepareWinograd(builder, op))
    return transformed;
  int64_t width = setTile(builder, op, chooseTile(Contraction::of(op), dtypeOf(weights), target));

  std::optional<Constant> constant = Constant::of(weights);
  if (!constant)
    return nullptr;
  std::optional<Constant> packed = packPanels(op, *constant, width);
  if (!packed || constant->withoutBroadcast().size() < constant->size()) {
    decisions.decline(Rewrite::PackWeights, op->getLoc(),
                      packed ? "the weights are a broadcast, which packing would expand"
                             : "each batch has its own weights");
    return nullptr;
  }
  if (!decisions.allow(Rewrite::PackWeights, op->getLoc(), "its weights are packed in panels"))
    return nullptr;
  return builder.loadPanels(weights, memory.weights(weights, *packed), width);
}

Value Planner::widenIn(KernelBuilder &builder, Value value, int64_t axis) {
  Operation *op = value.getDefiningOp();
  if (std::optional<Constant> constant = Constant::of(value)) {
    if (constant->withoutBroadcast().size() == 1)
      return builder.clone(op, {});
    return builder.load(value, memory.find(value, withInnermost(rankOf(value), axis)));
  }
  SmallVector<Value> operands;
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    Value source = operand.get();
    if (mayWiden(operand)) {
      operands.push_back(widenIn(builder, source, followAxis(operand, axis).value()));
      continue;
    }
    ArrayRef<int64_t> carried = cast<GatherOp>(op).getAxes();
    int64_t own = llvm::find(carried, axis) - carried.begin();
    operands.push_back(
        builder.load(source, memory.find(source, withInnermost(rankOf(source), own))));
  }
  return builder.clone(op, operands);
}

Value Planner::bringIn(KernelBuilder &builder, mlir::OpOperand &operand, ArrayRef<int64_t> order) {
  Operation *user = operand.getOwner();
  Value value = operand.get();
  if (readsPointwise(operand)) {
    std::optional<Constant> constant = Constant::of(value);
    if (constant && constant->withoutBroadcast().size() == 1)
      return builder.clone(value.getDefiningOp(), {});
    return builder.load(value, memory.find(value, order));
  }
  if (operand.getOperandNumber() == 0)
    return builder.load(value, memory.find(value));
  if (isChannelwise(user) && builder.kernel().getVectorized()) {
    return builder.load(value, memory.find(value, withInnermost(rankOf(value), 0)));
  }
  Value packed = isContraction(user) ? prepareContraction(builder, user) : nullptr;
  return packed ? packed : builder.load(value, memory.find(value));
}

static void collectOrigins(Value widened, SmallVector<Location> &origins) {
  if (Constant::of(widened))
    return;
  origins.push_back(widened.getLoc());
  for (Value operand : widened.getDefiningOp()->getOperands())
    collectOrigins(operand, origins);
}

void Planner::planGroup(const FusionGroup &group) {
  auto isInside = [&](Operation *op) { return llvm::is_contained(group.ops, op); };
  SmallVector<Location> origins;
  SmallVector<Value> inputs;
  for (Operation *op : group.ops) {
    origins.push_back(op->getLoc());
    for (mlir::OpOperand &operand : op->getOpOperands())
      if (!isInside(operand.get().getDefiningOp()) && (readsPointwise(operand) || isa<PadOp>(op)))
        inputs.push_back(operand.get());
  }
  if (group.widensWeights)
    collectOrigins(group.anchor->getOperand(1), origins);
  Location origin = mergeNodes(module.getContext(), origins);
  Value last = group.ops.back()->getResult(0);
  Operation *main = group.anchor ? group.anchor : group.ops.front();
  // Before the kernel, since it may take a step of its own.
  std::optional<View> image;
  if (isa<ConvOp, PoolOp>(main))
    image = windowInput(main);
  KernelBuilder builder = startKernel(origin, blamedNode(main->getLoc()),
                                      group.isAttention ? "Attention" : onnxOpOf(main));
  if (group.isAttention && builder.kernel().getVectorized())
    setTile(builder, main, attentionTile(target));
  builder.kernel().setFma(target.hasFma && decisions.allow(Rewrite::Fma, origin, "may use FMA"));

  Axes order = decisions.isEnabled(Rewrite::ChooseLayout) ? loopOrder(group, last, inputs) : Axes();
  llvm::DenseMap<Value, Value> inKernel;
  for (Operation *op : group.ops) {
    SmallVector<Value> operands;
    for (mlir::OpOperand &operand : op->getOpOperands()) {
      Value known = readsPointwise(operand) ? inKernel.lookup(operand.get()) : nullptr;
      if (image && op == main && operand.getOperandNumber() == 0)
        known = builder.load(operand.get(), *image);
      if (isWeights(operand) && group.widensWeights) {
        if (isContraction(op))
          prepareContraction(builder, op);
        known = widenIn(builder, operand.get(), columnAxisOfWeights(op));
      }
      // An attention passes its own results on, and packs no operand.
      if (group.isAttention && !readsPointwise(operand) && isAnchor(op))
        known = isInside(operand.get().getDefiningOp())
                    ? inKernel.at(operand.get())
                    : builder.load(operand.get(), memory.find(operand.get()));
      operands.push_back(known ? known : bringIn(builder, operand, order));
      if (readsPointwise(operand))
        inKernel[operand.get()] = operands.back();
    }
    inKernel[op->getResult(0)] = builder.clone(op, operands);
  }
  for (Operation *op : group.ops) {
    Value result = op->getResult(0);
    if (result != last && llvm::all_of(result.getUsers(), isInside))
      continue;
    View view = memory.allocate(
        result, chooseOrder(result, orderForUsers(result, loopOrder(group, result, inputs))));
    builder.store(inKernel[result], result, view);
    memory.bind(result, view);
  }
  builder.launch(steps);
}

} // namespace glassine
