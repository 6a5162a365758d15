#pragma once

#include "ir/Constant.h"
#include "ir/ops/StepOps.h"
#include "plan/Layouts.h"

#include "mlir/IR/Builders.h"

namespace glassine {

/// Makes the buffers of the step program, and knows where each of the graph's values is.
class Memory {
public:
  /// Makes buffers wherever `steps` inserts.
  explicit Memory(mlir::OpBuilder &steps) : steps(steps) {}

  void bind(Value value, const View &view) { views[value] = view; }
  bool holds(Value value) const { return views.contains(value); }

  /// Where `value` is. A constant is stored on demand, with its axes in `order` if that is given.
  /// `order` may be that of a higher rank, to which the constant broadcasts.
  View find(Value value, ArrayRef<int64_t> order = {});

  /// A new dense buffer for a tensor like `value`.
  View allocate(Value value, ArrayRef<int64_t> order);

  /// The buffer of an output that starts as a copy of the input `past`. If it `grows` along `axis`,
  /// its strides leave room for as many slices as the caller asks for.
  View allocateCache(Value value, Value past, int64_t axis, bool grows);

  /// The buffer that holds `elements`, which are some arrangement of the constant `value`.
  Value weights(Value value, const Constant &elements);

  /// The bytes that kernels have so far added to the weights by transforming them.
  int64_t weightGrowth = 0;

private:
  /// The symbol of `gl.capacity`, which is made on demand.
  Dim capacity();

  mlir::OpBuilder &steps;
  CapacityOp capacityOp;
  llvm::DenseMap<Value, View> views;
  llvm::DenseMap<Attribute, Value> weightsByRecipe;
};

} // namespace glassine
