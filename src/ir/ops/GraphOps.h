#pragma once

#include "ir/Dialect.h"
#include "ir/Origin.h"
#include "ir/ops/FlowOps.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ir/GraphOps.h.inc"

namespace glassine {

/// The module's one graph.
GraphOp graphOf(mlir::ModuleOp module);

inline SmallVector<PortAttr> portsOf(mlir::ArrayAttr ports) {
  return llvm::to_vector(ports.getAsRange<PortAttr>());
}

/// The graph's ops of one kind in order, those in branches and loops too.
template <typename Op = Operation *>
std::vector<Op> opsIn(GraphOp graph) {
  std::vector<Op> ops;
  forEachOpIn(*graph.getBody(), [&](Operation *op) {
    if constexpr (std::is_pointer_v<Op>)
      ops.push_back(op);
    else if (auto typed = dyn_cast<Op>(op))
      ops.push_back(typed);
  });
  return ops;
}

/// Whether the op is a scalar function of operands that broadcast.
inline bool isElementwise(Operation *op) { return isa<MapOp, QuantizeOp, DequantizeOp>(op); }
/// The function of such an op.
ScalarFn functionOf(Operation *op);

/// The two zero points of an integer product. Empty for any other op.
mlir::ValueRange zeroPointsOf(Operation *op);
/// The element type of a product of these operands, followed by any zero points. Throws
/// `ModelError` if they do not go together.
DType productDType(mlir::ValueRange operands);

/// The number of weights in each of the op's blocks.
int64_t blockSizeOf(BlockMatMulOp op);
/// Whether a `gl.block_matmul` can have blocks of that size.
inline bool isBlockSize(int64_t size) { return size == 16 || (size > 0 && size % 32 == 0); }

/// The ways in which the op can fail at run time: one for an integer division, and one for each
/// index operand of a gather or a scatter.
SmallVector<CheckAttr> checksOf(Operation *op);

} // namespace glassine
