#include "ir/ScalarFn.h"
#include "ir/ops/GraphBuilder.h"
#include "ir/ops/OpRoles.h"
#include "ir/ops/Work.h"
#include "passes/Dequantization.h"
#include "plan/Planner.h"
#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

//===--- Any kernel -------------------------------------------------------------------------===//

std::unique_ptr<KernelPlan> Planner::chooseKind(Operation *anchor, Location origin) {
  KernelRequest request{anchor, origin, target, decisions, memory};
#define GLASSINE_KIND(Name)                                                                        \
  if (std::unique_ptr<KernelPlan> chosen = glassine::plan##Name(request))                          \
    return chosen;
#include "plan/kinds/Kinds.def"
  fail<InternalError>("no kind of kernel computes {0}", describe(blamedNode(origin)));
}

/// An identifier that recalls the node: "Conv_layer1_0_conv1" for "/layer1/0/conv1/Conv".
static std::string identifierFor(StringRef op, NodeAttr node) {
  constexpr size_t maxLength = 64;
  StringRef name = node.getName();
  if (!name.consume_back(node.getOp()))
    name.consume_front(node.getOp());
  std::string identifier;
  for (char c : (op.take_front(maxLength) + "_" + name.take_back(maxLength)).str())
    if (llvm::isAlnum(c) || !identifier.ends_with('_'))
      identifier += llvm::isAlnum(c) ? c : '_';
  return StringRef(identifier).trim('_').str();
}

KernelBuilder Planner::startKernel(Location origin, NodeAttr node, StringRef op) {
  // The number makes the name unique, and the prefix keeps it apart from the C library's symbols.
  std::string name = format("k{0}_{1}", stepCount++, identifierFor(op, node));
  KernelBuilder builder(module, StringRef(name).rtrim('_'), origin, listed);
  decisions.note("kernel", origin, "runs in " + builder.kernel().getSymName());
  return builder;
}

void Planner::finishKernel(KernelBuilder &builder, const KernelPlan &plan) {
  KernelOp kernel = builder.kernel();
  Schedule schedule = plan.schedule(kernel, formOf(kernel));
  kernel.setScheduleAttr(schedule);
  decisions.note("schedule", kernel.getLoc(), describe(schedule));
  builder.launch(steps);
}

//===--- Layouts ----------------------------------------------------------------------------===//

Axes Planner::followInputs(Value result, ArrayRef<Value> inputs) {
  for (Value input : inputs) {
    if (rankOf(input) != rankOf(result) || Constant::of(input))
      continue;
    Shape strides = broadcastStrides(shapeOf(input), memory.find(input).strides, rankOf(input));
    if (spansShape(shapeOf(result), strides) && !hasShortLines(shapeOf(input), strides))
      return memoryOrder(shapeOf(input), strides);
  }
  return rowMajor(rankOf(result));
}

Axes Planner::chooseOrder(Value value, ArrayRef<int64_t> wanted) {
  ArrayRef<Dim> shape = shapeOf(value);
  if (!sameStrides(shape, denseStrides(shape, wanted), denseStrides(shape)) &&
      decisions.allow(
          Rewrite::ChooseLayout, value.getLoc(),
          format("lies with its axes in the order [{0}]", llvm::iterator_range(wanted))))
    return Axes(wanted);
  return rowMajor(rankOf(value));
}

/// Whether every user reads `value` down its columns, perhaps after reshaping its leading axes.
static bool isOnlyReadColumnwise(Value value) {
  return !value.use_empty() && llvm::all_of(value.getUses(), [&](mlir::OpOperand &use) {
    auto reshape = dyn_cast<ReshapeOp>(use.getOwner());
    return reshape ? shapeOf(reshape).take_back(2) == shapeOf(value).take_back(2) &&
                         isOnlyReadColumnwise(reshape)
                   : readsColumnwise(use);
  });
}

View Planner::channelsLastInput(Operation *anchor) {
  Value input = anchor->getOperand(0);
  View view = memory.find(input);
  if (view.strides[1] == 1 || shapeOf(input)[1] == 1 ||
      !decisions.allow(Rewrite::ChooseLayout, anchor->getLoc(), "reads a channels-last copy"))
    return view;
  return copied(input, channelsLast(rankOf(input)), anchor->getLoc());
}

std::optional<Axes> Planner::prepareTables(const FusionGroup &group,
                                           llvm::DenseMap<Value, View> &tables) {
  std::optional<Axes> order;
  for (Operation *op : group.ops) {
    auto gather = dyn_cast<GatherOp>(op);
    if (!gather || Constant::of(gather.getData()))
      continue;
    Value data = gather.getData();
    View view = memory.find(data);
    if (std::optional<int64_t> channels = channelAxisOfSamples(gather);
        channels && view.strides[*channels] != 1 &&
        decisions.allow(Rewrite::ChooseLayout, op->getLoc(), "reads a channels-last copy"))
      view = tables[data] = copied(data, withInnermost(rankOf(data), *channels), op->getLoc());
    // Whole lines of the data are moved if the loops end with the axis that they lie along.
    Axes own = memoryOrder(shapeOf(data), view.strides);
    if (own.empty() || view.strides[own.back()] != 1 || gather.getAxes()[own.back()] < 0 ||
        own.back() == rankOf(data) - 1 || shapeOf(data)[own.back()] == 1)
      continue;
    // The axes that the data keeps beside that one go with it, so that they can be merged.
    Axes last{gather.getAxes()[own.back()]};
    while (last.front() > 1 && llvm::is_contained(gather.getAxes(), last.front() - 1) &&
           tables.contains(data))
      last.insert(last.begin(), last.front() - 1);
    order = otherAxes(rankOf(gather), last);
    llvm::append_range(*order, last);
  }
  return order;
}

//===--- Fused kernels ----------------------------------------------------------------------===//

static bool isSplat(Value value) {
  std::optional<Constant> constant = Constant::of(value);
  return constant && constant->withoutBroadcast().size() == 1;
}

Value Planner::loadPointwise(KernelBuilder &builder, Value value, ArrayRef<int64_t> order) {
  return isSplat(value) ? builder.clone(value.getDefiningOp(), {})
                        : builder.load(value, memory.find(value, order));
}

Value Planner::dequantizeIn(KernelBuilder &builder, Value value, int64_t axis) {
  Operation *op = value.getDefiningOp();
  if (Constant::of(value))
    return loadPointwise(builder, value, withInnermost(rankOf(value), axis));
  SmallVector<Value> operands;
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    Value source = operand.get();
    if (mayDequantize(operand)) {
      operands.push_back(dequantizeIn(builder, source, followAxis(operand, axis).value()));
      continue;
    }
    ArrayRef<int64_t> carried = cast<GatherOp>(op).getAxes();
    int64_t own = llvm::find(carried, axis) - carried.begin();
    operands.push_back(
        builder.load(source, memory.find(source, withInnermost(rankOf(source), own))));
  }
  return builder.clone(op, operands);
}

static void collectOrigins(Value weights, SmallVector<Location> &origins) {
  if (Constant::of(weights))
    return;
  origins.push_back(weights.getLoc());
  for (Value operand : weights.getDefiningOp()->getOperands())
    collectOrigins(operand, origins);
}

void Planner::startExtremes(const FusionGroup &group) {
  SmallVector<Constant> identities;
  for (ReduceOp extreme : llvm::make_first_range(group.extremes))
    identities.push_back(
        Constant::of(module.getContext(), identityOf(extreme.getKind(), DType::F32)).reshape(1));
  ReduceOp first = group.extremes.front().first;
  mlir::OpBuilder inGraph(first);
  Value start = GraphBuilder(inGraph, mergeNodes(module.getContext(), first.getLoc()))
                    .constant(Constant::concat(identities, 0));
  View all = memory.allocate(start, rowMajor(1));
  planCopy(start, memory.find(start), all, start.getLoc());
  for (auto [number, extreme] : llvm::enumerate(llvm::make_first_range(group.extremes)))
    memory.bind(ReduceOp(extreme), {all.buffer, static_cast<int64_t>(number),
                                    denseStrides(shapeOf(ReduceOp(extreme)))});
}

void Planner::planGroup(const FusionGroup &group) {
  auto isMember = [&](Operation *op) { return llvm::is_contained(group.ops, op); };
  auto isInside = [&](Operation *op) {
    return isMember(op) || (fusion.repeated.contains(op) && llvm::all_of(op->getUsers(), isMember));
  };
  SmallVector<Location> origins;
  SmallVector<Value> inputs;
  for (Operation *op : group.ops) {
    origins.push_back(op->getLoc());
    for (Value operand : op->getOperands())
      if (fusion.repeated.contains(operand.getDefiningOp()))
        origins.push_back(operand.getLoc());
    for (mlir::OpOperand *source : fusion.sourcesOf(op))
      if (!isMember(source->get().getDefiningOp()) && (readsPointwise(*source) || isa<PadOp>(op)))
        inputs.push_back(source->get());
  }
  for (ReduceOp extreme : llvm::make_first_range(group.extremes))
    origins.push_back(extreme.getLoc());
  if (group.dequantizesWeights)
    collectOrigins(group.anchor->getOperand(1), origins);
  Location origin = mergeNodes(module.getContext(), origins);
  Value last = group.ops.back()->getResult(0);
  Operation *main = group.anchor ? group.anchor : group.ops.front();
  std::unique_ptr<KernelPlan> plan = chooseKind(group.anchor, origin);
  // These are steps of their own, so they come before the kernel gets its number.
  if (!group.extremes.empty())
    startExtremes(group);
  llvm::DenseMap<Value, View> tables;
  std::optional<Axes> gatheringOrder = prepareTables(group, tables);
  if (plan->wantsChannelsLast())
    tables[main->getOperand(0)] = channelsLastInput(main);
  KernelBuilder builder = startKernel(origin, mainNodeOf(main), onnxOpOf(main));
  builder.kernel().setFma(target.hasFma && decisions.allow(Rewrite::Fma, origin, "may use FMA"));

  auto orderOf = [&](Value result) {
    if (std::optional<Axes> own = plan->resultOrder(result))
      return *own;
    int64_t rank = rankOf(result);
    if (gatheringOrder && std::ssize(*gatheringOrder) == rank)
      return *gatheringOrder;
    return !group.anchor && rank >= 2 && isOnlyReadColumnwise(result)
               ? withInnermost(rank, rank - 2)
               : followInputs(result, inputs);
  };
  Axes loopOrder = decisions.isEnabled(Rewrite::ChooseLayout) ? orderOf(last) : Axes();
  llvm::DenseMap<Value, Value> inKernel;
  auto loaded = [&](Value value) {
    if (!inKernel.contains(value))
      inKernel[value] = loadPointwise(builder, value, loopOrder);
    return inKernel[value];
  };
  auto bringIn = [&](mlir::OpOperand &operand) {
    Value value = operand.get();
    if (Operation *op = value.getDefiningOp();
        fusion.repeated.contains(op) && !inKernel.contains(value)) {
      Value copy = builder.clone(op, llvm::map_to_vector(op->getOperands(), loaded));
      return inKernel[value] = copy;
    }
    if (readsPointwise(operand))
      return loaded(value);
    if (isWeights(operand))
      return group.dequantizesWeights ? dequantizeIn(builder, value, columnAxisOfWeights(main))
                                      : plan->loadWeights(builder, value);
    return builder.load(value, tables.contains(value) ? tables[value] : memory.find(value));
  };
  for (Operation *op : group.ops) {
    Value result = builder.clone(op, llvm::map_to_vector(op->getOpOperands(), bringIn));
    inKernel[op->getResult(0)] = result;
  }
  for (auto [extreme, source] : group.extremes)
    builder.storeExtreme(inKernel[source], extreme, memory.find(extreme));
  for (Operation *op : group.ops) {
    Value result = op->getResult(0);
    if (result != last && llvm::all_of(result.getUsers(), isInside))
      continue;
    View view =
        allocateResult(result, chooseOrder(result, orderForUsers(result, orderOf(result))), op);
    builder.store(inKernel[result], result, view);
    completeWholes(builder, result);
    memory.bind(result, view);
  }
  finishKernel(builder, *plan);
}

} // namespace glassine
