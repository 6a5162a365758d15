#pragma once

#include "ir/Constant.h"
#include "ir/ShapeRules.h"
#include "ir/ops/GraphOps.h"
#include "support/Error.h"

#include "mlir/IR/Builders.h"

namespace glassine {

/// Makes graph ops with one origin, and infers their types. GraphOps.td says what each means.
/// Operands that do not fit throw `ModelError`; a movement that would change nothing is not made.
class GraphBuilder {
public:
  /// Inserts wherever `builder` does.
  GraphBuilder(mlir::OpBuilder &builder, Location origin) : builder(builder), origin(origin) {}

  MLIRContext *context() const { return builder.getContext(); }

  Value constant(const Constant &constant);
  Value constant(const Tensor &tensor) { return constant(Constant::of(context(), tensor)); }
  Value scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }
  /// An int64 tensor of dims, which is a constant if all `values` are.
  Value dims(ArrayRef<Dim> values, ArrayRef<int64_t> shape);
  Value iota(ArrayRef<Dim> shape, int64_t axis);

  /// Makes the elementwise op for any function but the casts.
  Value map(ScalarFn fn, ArrayRef<Value> inputs);
  Value cast(Value input, DType dtype);
  Value bitCast(Value input, DType dtype);

  Value reshape(Value input, ArrayRef<Dim> shape, bool sameAxes = false);
  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value broadcast(Value input, ArrayRef<Dim> shape);
  Value slice(Value input, ArrayRef<Dim> starts, ArrayRef<int64_t> steps, ArrayRef<Dim> shape);
  Value concat(ArrayRef<Value> inputs, int64_t axis);
  Value pad(Value input, Value fill, ArrayRef<Dim> before, ArrayRef<Dim> after);
  Value gather(Value data, ArrayRef<Value> indices, ArrayRef<int64_t> axes, ArrayRef<Dim> shape);
  Value scatter(std::optional<Reduction> kind, Value data, Value updates, ArrayRef<Value> indices,
                ArrayRef<int64_t> axes);
  /// The result has `length` slices along `axis`.
  Value updateSlice(Value data, Value updates, Value kept, int64_t axis, const Dim &length);

  Value reduce(Reduction kind, Value input, ArrayRef<int64_t> axes);
  Value scan(Reduction kind, Value input, int64_t axis);
  Value softmax(Value input, ArrayRef<int64_t> axes, bool log = false);
  Value norm(Value input, ArrayRef<int64_t> axes, double epsilon, bool centered = true);

  Value matMul(Value lhs, Value rhs, ArrayRef<Value> zeros = {});
  Value blockMatMul(Value lhs, const Constant &codes, int64_t bits, const Constant &scales,
                    const Constant &zeros, bool mayRound);
  Value conv(Value input, Value weights, WindowAttr window, int64_t groups,
             ArrayRef<Value> zeros = {});
  Value pool(Reduction kind, Value input, WindowAttr window);

  void guard(const Dim &lhs, Relation relation, const Dim &rhs, StringRef reason,
             std::optional<Guess> guess = std::nullopt);
  void readDim(const Dim &symbol, Value source, int64_t element);

private:
  template <typename Op, typename... Args>
  Value make(ArrayRef<Dim> shape, DType dtype, Args &&...args);

  mlir::OpBuilder &builder;
  Location origin;
};

} // namespace glassine
