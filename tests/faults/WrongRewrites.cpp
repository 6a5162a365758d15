#include "WrongRewrites.h"

#include "passes/Rewriter.h"

namespace glassine {

/// By name, since the library exports none of MLIR's type identities.
static bool isOp(Operation *op, StringRef name) {
  return op && op->getName().getStringRef() == name;
}

static bool isFn(Value value, ScalarFn fn) {
  return isOp(value.getDefiningOp(), "gl.map") && MapOp(value.getDefiningOp()).getFn() == fn;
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
    } else if (how == "axis" && isOp(op, "gl.softmax")) {
      rewriter.replace(
          Rewrite::MergeTransposes, op, {}, "moved a softmax", [&](GraphBuilder &emit) {
            return emit.softmax(first, SoftmaxOp(op).getAxes().front() - 1, /*log=*/false);
          });
    } else if (how == "kernel" && isFn(result, ScalarFn::Sub)) {
      // No rewrite asks for this, so it is as if the generator were wrong.
      op->getOpOperand(0).set(last);
      op->getOpOperand(1).set(first);
    }
  });
}

} // namespace glassine
