#include "tools/check/Masking.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

static bool isFn(Operation *op, ScalarFn fn) {
  auto map = dyn_cast<MapOp>(op);
  return map && map.getFn() == fn;
}

static bool onlyMoves(Operation *op) {
  return isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, ConcatOp, PadOp, GatherOp, ScatterOp,
             UpdateSliceOp, ResultOp>(op);
}

bool weighsBySoftmax(Operation *op) {
  auto isSum = [](Operation *user) {
    auto reduction = dyn_cast<ReduceOp>(user);
    return reduction && reduction.getKind() == Reduction::Sum;
  };
  return isa<SoftmaxOp>(op) || (isFn(op, ScalarFn::Exp) && llvm::any_of(op->getUsers(), isSum));
}

bool replacesNaN(Operation *op) {
  if (!isFn(op, ScalarFn::Select))
    return false;
  llvm::SetVector<Value> conditions;
  conditions.insert(op->getOperand(0));
  for (size_t next = 0; next < conditions.size(); ++next) {
    Operation *test = conditions[next].getDefiningOp();
    if (!test)
      continue;
    // Only NaN differs from itself.
    if (isFn(test, ScalarFn::IsNaN) ||
        (isFn(test, ScalarFn::Equal) && test->getOperand(0) == test->getOperand(1)))
      return true;
    for (Value operand : test->getOperands())
      if (dtypeOf(operand) == DType::Bool)
        conditions.insert(operand);
  }
  return false;
}

bool mayDropElements(Operation *op) {
  if (auto reduction = dyn_cast<ReduceOp>(op))
    return reduction.getKind() == Reduction::Max || reduction.getKind() == Reduction::Min;
  return dtypeOf(op->getResult(0)) == DType::Bool || isFn(op, ScalarFn::Max) ||
         isFn(op, ScalarFn::Min);
}

bool reachesSoftmax(Value value) {
  llvm::SetVector<Operation *> users;
  users.insert_range(value.getUsers());
  for (size_t next = 0; next < users.size(); ++next) {
    Operation *user = users[next];
    if (weighsBySoftmax(user))
      return true;
    if (isElementwise(user) || onlyMoves(user))
      users.insert_range(user->getUsers());
  }
  return false;
}

} // namespace glassine
