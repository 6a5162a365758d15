#pragma once

#include "ir/ops/StepOps.h"
#include "plan/Layouts.h"

#include "mlir/IR/Builders.h"

namespace glassine {

/// Assembles one `gl.kernel`, and then the step that launches it.
class KernelBuilder {
public:
  /// Appends the kernel to `module`. `listed` has the values whose names some step already lists.
  KernelBuilder(mlir::ModuleOp module, StringRef name, Location origin,
                llvm::DenseSet<Value> &listed);

  KernelOp kernel() const { return kernelOp; }

  /// Loads the graph's value `original` from `view`, and returns it as a value of the kernel.
  Value load(Value original, const View &view);
  /// `transformed` is as in `gl.load`.
  Value loadPanels(Value original, Value buffer, PanelsAttr layout,
                   PatchAttr transformed = nullptr);

  /// Copies a graph op into the kernel, with values of the kernel as its operands.
  Value clone(Operation *op, ArrayRef<Value> operands);

  /// Stores a value of the kernel. `original` gives it its names.
  void store(Value value, Value original, const View &view);

  /// Reduces a value of the kernel into `view`, which holds the result of the graph's `extreme`.
  void storeExtreme(Value value, ReduceOp extreme, const View &view);

  /// Says that `original` is complete in `view` after this step, which stores its last part.
  void completes(Value original, const View &view);

  /// Makes the step wherever `steps` inserts.
  void launch(mlir::OpBuilder &steps);

private:
  mlir::BlockArgument parameterFor(Value buffer);
  LayoutAttr place(Value original, mlir::BlockArgument parameter, const View &view,
                   SmallVector<Attribute> &tensors);

  mlir::OpBuilder builder;
  KernelOp kernelOp;
  llvm::DenseSet<Value> &listed;
  SmallVector<Value> buffers;
  SmallVector<Attribute> reads, writes, checks;
};

} // namespace glassine
