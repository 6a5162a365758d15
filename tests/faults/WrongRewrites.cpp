#include "WrongRewrites.h"

#include "passes/Rewriter.h"

namespace glassine {

static bool isFn(Value value, ScalarFn fn) {
  auto map = value.getDefiningOp<MapOp>();
  return map && map.getFn() == fn;
}

void rewriteWrongly(StringRef how, mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    if (op->getNumResults() != 1 || op->getNumOperands() == 0 ||
        !isFloat(dtypeOf(op->getResult(0))))
      return;
    Value result = op->getResult(0), first = op->getOperand(0), last = op->getOperands().back();
    if (how == "identity" && isFn(result, ScalarFn::Mul) && rankOf(last) == 0) {
      rewriter.replace(Rewrite::Identity, op, {}, "dropped a product",
                       [&](GraphBuilder &) { return first; });
    } else if (how == "gelu" && isFn(result, ScalarFn::Mul) && isFn(last, ScalarFn::Sigmoid)) {
      rewriter.replace(Rewrite::RecognizeGelu, op, last.getDefiningOp(), "took it for GELU",
                       [&](GraphBuilder &emit) { return emit.map(ScalarFn::Gelu, first); });
    } else if (auto softmax = dyn_cast<SoftmaxOp>(op); softmax && how == "axis") {
      rewriter.replace(Rewrite::MergeTransposes, op, {}, "moved a softmax",
                       [&](GraphBuilder &emit) {
                         return emit.softmax(first, softmax.getAxes().front() - 1, /*log=*/false);
                       });
    } else if (how == "kernel" && isFn(result, ScalarFn::Tanh)) {
      // No rewrite asks for this, so it is as if the generator were wrong.
      cast<MapOp>(op).setFn(ScalarFn::Erf);
    }
  });
}

} // namespace glassine
