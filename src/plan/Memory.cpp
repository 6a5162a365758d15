#include "plan/Memory.h"

#include "support/Error.h"

#include "llvm/ADT/StringSet.h"

namespace glassine {

static BufferType bufferFor(Value value) {
  return BufferType::get(value.getContext(), dtypeOf(value));
}

/// A value that no ONNX tensor equals is known by its node.
static std::string bufferName(Value value) {
  if (StringRef name = nameOf(value); !name.empty())
    return name.str();
  return format("(in {0})", blamedNode(value.getLoc()).getName());
}

View Memory::find(Value value, ArrayRef<int64_t> order) {
  std::optional<Constant> constant = Constant::of(value);
  if (!constant)
    return views.at(value);

  int64_t rank = rankOf(value), missing = std::ssize(order) - rank;
  Axes ownOrder;
  for (int64_t axis : order)
    if (axis >= missing)
      ownOrder.push_back(axis - missing);
  if (missing < 0)
    ownOrder = axisRange(0, rank);
  Constant distinct = constant->withoutBroadcast();
  Shape shape = toDims(distinct.shape());
  return {weights(value, distinct.transpose(ownOrder)), 0,
          broadcastStrides(shape, denseStrides(shape, ownOrder), rank)};
}

View Memory::allocate(Value value, ArrayRef<int64_t> order) {
  // The arena has room for a region that does not run, where no guard keeps sizes from going
  // negative.
  Dim count = product(shapeOf(value));
  if (!isa<GraphOp>(steps.getBlock()->getParentOp()))
    count = max(count, 0);
  Value buffer = AllocOp::create(steps, value.getLoc(), bufferFor(value), bufferName(value), count,
                                 /*live=*/nullptr, /*past=*/nullptr, /*axis=*/nullptr);
  return {buffer, 0, denseStrides(shapeOf(value), order)};
}

Dim Memory::capacity() {
  if (capacityOp)
    return capacityOp.getSymbol();
  Operation *graph = steps.getBlock()->getParentOp();
  llvm::StringSet<> taken;
  graph->walk([&](Operation *op) {
    for (const Dim &symbol : symbolsDefinedBy(op))
      taken.insert(symbol.asAtom()->name);
  });
  for (PortAttr port : portsOf(cast<GraphOp>(graph).getInputs()))
    for (const Dim &dim : port.getType().getShape())
      dim.forEachSymbol([&](const Dim &symbol) { taken.insert(symbol.asAtom()->name); });
  std::string name = "cache_capacity";
  while (taken.contains(name))
    name += '_';
  capacityOp = CapacityOp::create(steps, steps.getUnknownLoc(), Dim::symbol(name));
  return capacityOp.getSymbol();
}

View Memory::allocateCache(Value value, Value past, int64_t axis, bool grows) {
  Shape room(shapeOf(value));
  if (grows)
    room[axis] = max(room[axis], capacity());
  auto alloc = AllocOp::create(steps, value.getLoc(), bufferFor(value), bufferName(value),
                               product(room), /*live=*/nullptr, past, /*axis=*/nullptr);
  alloc.setAxis(axis);
  return {alloc, 0, denseStrides(room)};
}

Value Memory::weights(Value value, const Constant &elements) {
  Value &buffer = weightsByRecipe[elements.recipe()];
  if (buffer)
    return buffer;
  // Outside all regions, so that any step after it can use it.
  mlir::OpBuilder outside = steps;
  for (Operation *op = steps.getBlock()->getParentOp(); !isa<GraphOp>(op); op = op->getParentOp())
    outside.setInsertionPoint(op);
  return buffer = WeightsOp::create(outside, value.getLoc(), bufferFor(value), bufferName(value),
                                    elements.recipe());
}

} // namespace glassine
