// A concatenation gets its memory when the first kernel that makes one of its parts asks. Such
// kernels store straight into it, and only the other parts are copied.

#include "ir/ops/FlowOps.h"
#include "ir/ops/OpRoles.h"
#include "ir/ops/Work.h"
#include "plan/Planner.h"
#include "target/TypicalSizes.h"

namespace glassine {

/// An output can only become the next input if the length of that is open.
static std::optional<int64_t> openAxisOf(ConcatOp concat) {
  bool isOpen = concat.getInputs().size() > 1 &&
                !shapeOf(concat.getInputs()[0])[concat.getAxis()].isConstant();
  return isOpen ? std::optional(concat.getAxis()) : std::nullopt;
}

static View viewOfPart(ConcatOp concat, View whole, size_t position) {
  for (Value earlier : concat.getInputs().take_front(position))
    whole.offset += shapeOf(earlier)[concat.getAxis()] * whole.strides[concat.getAxis()];
  return whole;
}

/// The first operand of a concatenation in the same block that is `value`, perhaps with renamed
/// dims.
static mlir::OpOperand *useAsPart(Value value) {
  for (mlir::OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    if (user->getBlock() != value.getParentBlock())
      continue;
    if (isa<ConcatOp>(user))
      return &use;
    if (auto reshape = dyn_cast<ReshapeOp>(user); reshape && reshape.getSameAxes())
      if (mlir::OpOperand *further = useAsPart(reshape))
        return further;
  }
  return nullptr;
}

/// Whether the sizes of the whole are known, and checked, by the time that `maker` runs. The
/// runtime checks all guards on the inputs' shapes before the first kernel.
static bool isSettled(ConcatOp concat, Value part, Operation *maker) {
  Shape known;
  auto graph = dyn_cast<GraphOp>(concat->getParentOp());
  if (graph)
    for (Value input : graph.getBody()->getArguments())
      llvm::append_range(known, shapeOf(input));
  bool hasOnlyThose = true;
  auto require = [&](Value value) {
    for (const Dim &dim : shapeOf(value))
      dim.forEachSymbol(
          [&](const Dim &symbol) { hasOnlyThose &= llvm::is_contained(known, symbol); });
  };
  require(part);
  llvm::for_each(concat.getInputs(), require);
  if (hasOnlyThose)
    return true;
  // Otherwise the whole must need no symbol and no guard that the part does not.
  for (Operation *op = maker; op != concat; op = op->getNextNode())
    if (isa<GuardOp>(op) || !symbolsDefinedBy(op).empty())
      return false;
  return true;
}

/// Whether a kernel that stores in `order` still stores whole vectors at `strides`.
static bool keepsLines(ArrayRef<Dim> shape, ArrayRef<int64_t> order, ArrayRef<Dim> strides) {
  auto spanned = llvm::filter_to_vector(order, [&](int64_t axis) { return shape[axis] != 1; });
  return spanned.empty() || strides[spanned.back()] == 1;
}

/// Whether a small part has other users, which might keep all of the whole alive, as when a decoder
/// returns only its new keys. Such a part is cheap to copy.
static bool mayPinWhole(ConcatOp concat, Value part, mlir::OpOperand &use) {
  constexpr double leastShare = 0.125;
  return (!part.hasOneUse() || !use.get().hasOneUse()) &&
         typicalValue(shapeOf(part)[concat.getAxis()]) <
             leastShare * typicalValue(shapeOf(concat)[concat.getAxis()]);
}

View Planner::allocateResult(Value result, ArrayRef<int64_t> order, Operation *maker) {
  // Finding each part's place takes time by the number of parts.
  constexpr size_t maxParts = 256;
  mlir::OpOperand *use = useAsPart(result);
  auto concat = use ? cast<ConcatOp>(use->getOwner()) : nullptr;
  if (!concat || concat.getInputs().size() > maxParts || isReference(dtypeOf(result)) ||
      (openAxisOf(concat) && isCache(concat, concat.getInputs()[0])) ||
      mayPinWhole(concat, result, *use) || !isSettled(concat, result, maker))
    return memory.allocate(result, order);
  auto known = wholes.find(concat);
  Shape strides =
      known == wholes.end() ? denseStrides(shapeOf(concat), order) : known->second.view.strides;
  if (!keepsLines(shapeOf(result), order, strides) ||
      !decisions.allow(Rewrite::JoinInPlace, result.getLoc(),
                       "is stored straight into " + describe(mainNodeOf(concat))))
    return memory.allocate(result, order);
  if (known == wholes.end()) {
    Whole whole{allocateResult(concat, order, maker), concat.getInputs().size()};
    wholes[concat] = whole;
  }
  placedAs[result] = use;
  return viewOfPart(concat, wholes[concat].view, use->getOperandNumber());
}

void Planner::completeWholes(KernelBuilder &builder, Value part) {
  mlir::OpOperand *use = placedAs.lookup(part);
  if (!use || --wholes[use->getOwner()].missing > 0)
    return;
  builder.completes(use->getOwner()->getResult(0), wholes[use->getOwner()].view);
  completeWholes(builder, use->getOwner()->getResult(0));
}

void Planner::planConcat(ConcatOp concat) {
  SmallVector<Value> inputs = concat.getInputs();
  if (!wholes.contains(concat)) {
    View view =
        openAxisOf(concat) && isCache(concat, inputs[0])
            ? allocateUpdated(concat, inputs[0], openAxisOf(concat), inputs)
            : allocateResult(concat, chooseOrder(concat, followInputs(concat, inputs)), concat);
    wholes[concat] = {view, inputs.size()};
  }
  View whole = wholes[concat].view, part = whole;
  for (mlir::OpOperand &operand : concat->getOpOperands()) {
    Value input = operand.get(), made = input;
    while (!placedAs.contains(made) && made.getDefiningOp<ReshapeOp>())
      made = made.getDefiningOp()->getOperand(0);
    if (placedAs.lookup(made) != &operand) {
      View from = memory.find(input);
      planCopyKernel(concat.getLoc(), [&](KernelBuilder &builder) {
        builder.store(builder.load(input, from), input, part);
        if (--wholes[concat].missing > 0)
          return;
        builder.completes(concat, whole);
        completeWholes(builder, concat);
      });
      if (operand.getOperandNumber() == 0)
        markCopyOfPast(whole);
    }
    part.offset += shapeOf(input)[concat.getAxis()] * whole.strides[concat.getAxis()];
  }
  memory.bind(concat, whole);
}

} // namespace glassine
