#pragma once

#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

/// From the `loops` stage to machine code. The module is left as it is.
namespace glassine {

/// The `llvm` stage: all kernels as optimised LLVM IR.
std::string emitLLVM(mlir::ModuleOp module, const Target &target);

/// The `asm` stage.
std::string emitAssembly(mlir::ModuleOp module, const Target &target);

/// Each kernel's assembly, in the module's order. The context must allow threads.
std::vector<std::string> emitAssemblyOfEach(mlir::ModuleOp module, const Target &target);

/// Compiles the kernels, in parallel, into ELF objects. The context must allow threads.
std::vector<std::string> compileKernels(mlir::ModuleOp module, const Target &target);

/// The ELF object that defines `glassine_image` from an encoded program and its kernels' names.
std::string compileImage(StringRef program, ArrayRef<std::string> kernels, const Target &target);

} // namespace glassine
