#include "ir/Constant.h"
#include "passes/Dequantization.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

/// The maps that make `value`, if there is nothing else between it and constants.
static bool collectMaps(Value value, SmallVector<Operation *> &maps) {
  Operation *map = value.getDefiningOp();
  if (!map || !isElementwise(map))
    return Constant::of(value).has_value();
  maps.push_back(map);
  return checksOf(map).empty() &&
         llvm::all_of(map->getOperands(), [&](Value input) { return collectMaps(input, maps); });
}

/// The constant's elements at each position of `shape`.
static Constant spreadTo(const Constant &constant, ArrayRef<Dim> shape) {
  return constant.broadcast(*constantValues(shape));
}

/// What `op` makes of `value`, with `op` applied to the constants instead, by `mover`.
static Value applyFirst(GraphBuilder &emit, GraphBuilder &mover, Operation *op, Value value) {
  if (Operation *map = value.getDefiningOp(); isElementwise(map)) {
    auto inputs = llvm::map_to_vector(
        map->getOperands(), [&](Value input) { return applyFirst(emit, mover, op, input); });
    ScalarFn fn = functionOf(map);
    return fn == ScalarFn::Cast      ? emit.cast(inputs[0], dtypeOf(value))
           : fn == ScalarFn::BitCast ? emit.bitCast(inputs[0], dtypeOf(value))
                                     : emit.map(fn, inputs);
  }
  Constant whole = spreadTo(*Constant::of(value), shapeOf(op->getOperand(0)));
  ArrayRef<Dim> shape = shapeOf(op->getResult(0));
  if (Constant distinct = whole.withoutBroadcast(); distinct.size() == 1)
    return emit.constant(distinct.reshape({}));
  if (auto gather = dyn_cast<GatherOp>(op))
    return mover.gather(emit.constant(whole), llvm::to_vector_of<Value>(gather.getIndices()),
                        gather.getAxes(), shape);
  return emit.constant(whole.reshape(*constantValues(shape)));
}

/// Whether `op` can take its place before the maps, with no constant stored larger than it is.
static bool mayGoFirst(Operation *op, ArrayRef<Operation *> maps) {
  if (isa<ReshapeOp>(op) && !constantValues(shapeOf(op->getResult(0))))
    return false;
  bool varies = false;
  for (Operation *map : maps) {
    for (Value input : map->getOperands()) {
      std::optional<Constant> constant = Constant::of(input);
      if (!constant)
        continue;
      Constant whole = spreadTo(*constant, shapeOf(op->getOperand(0)));
      int64_t stored = whole.withoutBroadcast().size();
      varies |= stored > 1;
      if (isa<ReshapeOp>(op) &&
          whole.reshape(*constantValues(shapeOf(op->getResult(0)))).withoutBroadcast().size() >
              stored)
        return false;
    }
  }
  return varies;
}

void decodeLast(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    if (!isa<GatherOp, ReshapeOp>(op))
      return;
    Value wide = op->getOperand(0);
    SmallVector<Operation *> maps;
    // A gather that picks no fewer elements than there are would only add work.
    if (!isDequantized(wide) || !collectMaps(wide, maps) || !mayGoFirst(op, maps) ||
        (isa<GatherOp>(op) &&
         provablyAtMost(product(shapeOf(wide)), product(shapeOf(op->getResult(0))))))
      return;
    // A bad index is blamed on an op's earliest node, so the gathers must not get the maps'.
    mlir::OpBuilder builder(op);
    GraphBuilder mover(builder, mergeNodes(op->getContext(), op->getLoc()));
    rewriter.replace(Rewrite::DecodeLast, op, maps, "reads the constant as it is stored",
                     [&](GraphBuilder &emit) { return applyFirst(emit, mover, op, wide); });
  });
}

} // namespace glassine
