#pragma once

#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace glassine {

/// Loads what `translateKernels` needs, which cannot be done once threads share the context.
void prepareTranslation(mlir::MLIRContext &context);

/// Translates functions of the `loops` stage, which stay as they are, into unoptimised LLVM IR.
/// Each becomes a hidden function of the same name and of the type `runtime::Kernel`.
std::unique_ptr<llvm::Module> translateKernels(ArrayRef<mlir::Operation *> functions,
                                               const Target &target, llvm::LLVMContext &context);

} // namespace glassine
