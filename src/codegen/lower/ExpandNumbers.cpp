#include "codegen/lower/ExpandNumbers.h"

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Upstream.h"
#include "codegen/lower/ExpandDots.h"
#include "ir/ScalarFn.h"
#include "ir/ops/LoopOps.h"
#include "support/Error.h"

namespace glassine {

static mlir::Type typeLike(Value value, DType dtype) {
  return Emitter::vectorOf(registerType(value.getContext(), dtype), Emitter::widthOf(value));
}

static void expand(Emitter &emit, ApplyOp op) {
  SmallVector<DType> dtypes(op.getInputs().size(), op.getDtype());
  if (op.getFn() == ScalarFn::Quantize && !dtypes.empty())
    dtypes.back() = op.getResultDtype();
  bool fits = op.getFn() != ScalarFn::Select && op.getFn() != ScalarFn::Dequantize &&
              resultDType(op.getFn(), dtypes, op.getResultDtype()) == op.getResultDtype() &&
              op.getType() == typeLike(op, op.getResultDtype());
  SmallVector<Number> operands;
  for (Value input : op.getInputs()) {
    fits &= input.getType() == typeLike(op, op.getDtype());
    operands.emplace_back(emit, op.getDtype(), input);
  }
  if (!fits)
    fail<InternalError>("the types of a gl.apply {0} do not fit", stringifyScalarFn(op.getFn()));
  Number result = op.getFn() == ScalarFn::Cast      ? operands[0].to(op.getResultDtype())
                  : op.getFn() == ScalarFn::BitCast ? operands[0].bitCast(op.getResultDtype())
                  : op.getFn() == ScalarFn::Quantize
                      ? operands[0].quantized(operands[1], operands[2], op.getResultDtype())
                      : Number::apply(op.getFn(), operands);
  op.replaceAllUsesWith(result.value());
  op.erase();
}

static void expand(Emitter &emit, ReadOp op) {
  DType dtype = op.getBuffer().getType().getDtype(), stored = Number::storedAs(dtype);
  if (stored == dtype)
    return;
  Value raw = emit.builder.clone(*op)->getResult(0);
  raw.setType(typeLike(raw, stored));
  op.replaceAllUsesWith(Number(emit, stored, raw).decoded(dtype).value());
  op.erase();
}

static void expand(Emitter &emit, WriteOp op) {
  DType dtype = op.getBuffer().getType().getDtype();
  op.getValueMutable().set(Number(emit, dtype, op.getValue()).encoded(dtype).value());
}

void expandNumbers(mlir::ModuleOp module, const Target &target) {
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    Emitter emit(&function.front(), /*expands=*/true);
    function.walk([&](Operation *op) {
      if (op == function)
        return;
      emit.builder.setInsertionPoint(op);
      llvm::TypeSwitch<Operation *>(op)
          .Case<ApplyOp, ReadOp, WriteOp>([&](auto typed) { expand(emit, typed); })
          .Case([&](DotOp dot) {
            dot.replaceAllUsesWith(expandDot(emit, dot, target));
            dot.erase();
          });
    });
  }
}

} // namespace glassine
