#include "codegen/lower/ExpandMath.h"

#include "codegen/emit/Upstream.h"
#include "codegen/lower/Approximations.h"
#include "codegen/lower/Interleave.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/SetVector.h"

namespace glassine {

/// Calls the C function that is named as the op, on each lane in a loop.
static Value callLibrary(Emitter &emit, mlir::SymbolTable &symbols, Operation *op) {
  mlir::Type element = mlir::getElementTypeOrSelf(op->getResult(0));
  StringRef stem = isa<math::PowFOp>(op) ? "pow" : op->getName().stripDialect();
  std::string name = stem.str() + (element.isF32() ? "f" : "");
  auto callee = symbols.lookup<func::FuncOp>(name);
  if (!callee) {
    SmallVector<mlir::Type> parameters(op->getNumOperands(), element);
    callee =
        func::FuncOp::create(op->getLoc(), name, emit.builder.getFunctionType(parameters, element));
    callee.setPrivate();
    symbols.insert(callee);
  }
  int64_t width = Emitter::widthOf(op->getResult(0));
  return emit.loop(0, width, 1, {op->getOperand(0)}, [&](Index lane, const Values &before) {
    Values arguments = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return Number(emit, element.isF32() ? DType::F32 : DType::F64, operand).lane(lane).value();
    });
    Value result = emit.make<func::CallOp>(callee, arguments).getResult(0);
    if (width > 1)
      result = emit.make<vector::InsertOp>(result, before[0], mlir::OpFoldResult(emit.value(lane)));
    return Values{result};
  })[0];
}

static Value expandInline(Emitter &emit, mlir::SymbolTable &symbols, Operation *op,
                          const Target &target) {
  auto [value, isUnusual] = approximate(emit, op, target);
  if (!isUnusual)
    return value.value();
  Value isAny = emit.isAny(isUnusual.value());
  // Without the hint, the registers that a call needs would be kept free in the loop around it.
  isAny = emit.make<mlir::LLVM::ExpectOp>(isAny, emit.integer(emit.builder.getI1Type(), 0));
  return emit.when(isAny, {value.value()}, [&] {
    return Values{emit.select(isUnusual.value(), callLibrary(emit, symbols, op), value.value())};
  })[0];
}

bool callsCLibrary(Operation *op) {
  return isa<arith::RemFOp>(op) ||
         (isa<math::MathDialect>(op->getDialect()) && !isApproximated(op) &&
          !isa<math::AbsFOp, math::SqrtOp, math::FmaOp, math::FloorOp, math::CeilOp,
               math::RoundEvenOp>(op));
}

void expandMath(mlir::ModuleOp module, const Target &target) {
  mlir::SymbolTable symbols(module);
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    Emitter emit(&function.front(), /*expands=*/true);
    llvm::SetVector<mlir::Block *> withLongChains;
    function.walk([&](Operation *op) {
      if (!isApproximated(op) && !isa<math::ErfOp, math::ExpM1Op, math::Log1pOp, math::AsinhOp,
                                      math::AcoshOp, math::AtanhOp>(op))
        return;
      emit.builder.setInsertionPoint(op);
      emit.origin = op->getLoc();
      if (isApproximated(op))
        withLongChains.insert(op->getBlock());
      op->getResult(0).replaceAllUsesWith(isApproximated(op)
                                              ? expandInline(emit, symbols, op, target)
                                              : callLibrary(emit, symbols, op));
      op->erase();
    });
    for (mlir::Block *block : withLongChains)
      interleaveChains(*block);
  }
}

} // namespace glassine
