#pragma once

#include "ir/Dialect.h"
#include "ir/Origin.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ir/FlowOps.h.inc"

namespace glassine {

inline bool isFlow(Operation *op) { return llvm::isa_and_present<IfOp, LoopOp, CallOp>(op); }

/// The symbols that an op defines for those after it.
Shape symbolsDefinedBy(Operation *op);

/// Visits the operands of `op`, and each use within its regions of a value from outside them.
void forEachValueUsed(Operation *op, function_ref<void(Value)> visit);

/// Visits the ops of a block in order, and after each branch or loop the ops inside it. `visit` may
/// erase the op that it is given, unless that is a branch or a loop.
void forEachOpIn(mlir::Block &block, function_ref<void(Operation *)> visit);

/// The value that has the names of `value`: its `gl.result` if it has one, and else itself.
Value namedValueOf(Value value);

// Hooks see a step at the start of each region and one after each of these ops, and in them all
// that is handed on. These names, the same in every stage, tie the steps to the imported graph.

std::string stepNameAtStart(mlir::Block &block);
std::string stepNameAtEnd(Operation *op);
/// The name of a result of a branch, a loop or a call, or of an argument of a loop's body.
std::string internalNameOf(Value value);
inline bool isInternalName(StringRef name) { return name.starts_with("#gl."); }

} // namespace glassine
