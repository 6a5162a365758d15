#include "ir/CustomOps.h"

#include "ir/ops/GraphOps.h"
#include "runtime/CustomOps.h"

namespace glassine {

CustomOps &customOpsOf(MLIRContext *context) {
  return context->getLoadedDialect<GlDialect>()->customOps;
}

const glassine_custom_op *findCustomOp(const CustomOps &ops, StringRef domain, StringRef opType) {
  for (const auto &op : llvm::reverse(ops))
    if (runtime::isNamed(*op, domain, opType))
      return op.get();
  return nullptr;
}

const glassine_custom_op *customOpOf(Operation *op) {
  auto call = llvm::dyn_cast_if_present<CallOp>(op);
  if (!call || call.getRoutine() != customRoutine)
    return nullptr;
  auto text = [&](unsigned index) { return cast<mlir::StringAttr>(call.getTexts()[index]); };
  return findCustomOp(customOpsOf(op->getContext()), text(0), text(1));
}

bool callsCustomOp(Operation *op) {
  auto visit = [](CallOp call) {
    return call.getRoutine() == customRoutine ? mlir::WalkResult::interrupt()
                                              : mlir::WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

} // namespace glassine
