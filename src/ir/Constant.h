#pragma once

#include "ir/Dialect.h"
#include "tensor/Tensor.h"

namespace glassine {

/// A constant tensor: a recipe and a static shape. Every operation here only extends the recipe,
/// and touches no element; interp/ConstantReader.h evaluates it.
class Constant {
public:
  Constant(Attribute recipe, ArrayRef<int64_t> shape) : elements(recipe), extents(shape) {}

  /// Holds a small tensor in the IR, and a larger one in the constant store under `name`.
  static Constant of(MLIRContext *context, const Tensor &tensor, StringRef name = "");
  /// Elements at a byte offset, of any alignment, in a source of the constant store.
  static Constant stored(MLIRContext *context, StringRef name, DType dtype, ArrayRef<int64_t> shape,
                         StringRef source, int64_t offset);
  /// What a `gl.constant` defines `value` to be, if one does.
  static std::optional<Constant> of(Value value);

  /// A scalar function of operands that broadcast. It must not be able to fail.
  static Constant map(ScalarFn fn, DType result, ArrayRef<Constant> operands);
  static Constant concat(ArrayRef<Constant> parts, int64_t axis);

  // Movements with the meaning of the graph ops of the same names.
  Constant reshape(ArrayRef<int64_t> shape) const { return {elements, shape}; }
  Constant transpose(ArrayRef<int64_t> permutation) const;
  Constant broadcast(ArrayRef<int64_t> shape) const;
  Constant slice(ArrayRef<int64_t> starts, ArrayRef<int64_t> steps, ArrayRef<int64_t> shape) const;

  /// This constant with the rows of `patches` written over it, from each of `starts` on. Those are
  /// row-major positions in ascending order. The result can only be read from front to back.
  Constant patched(const Constant &starts, const Constant &patches) const;

  /// The same values, with extent 1 along each axis that is visibly a broadcast.
  Constant withoutBroadcast() const;

  Attribute recipe() const { return elements; }
  ArrayRef<int64_t> shape() const { return extents; }
  int64_t size() const { return elementCount(extents); }
  DType dtype() const;
  TensorType type() const;

private:
  /// This constant as a strided view of `source`.
  struct View {
    Attribute source;
    int64_t offset;
    Extents strides;
  };
  View view() const;
  static Constant fromView(View view, ArrayRef<int64_t> shape);

  Attribute elements;
  Extents extents;
};

DType dtypeOfRecipe(Attribute recipe);
int64_t lengthOfRecipe(Attribute recipe);

/// The number of parts that printing or evaluating the recipe would visit, up to `limit`. Both
/// recurse, so whoever extends recipes must keep this bounded.
int64_t recipeComplexity(Attribute recipe, int64_t limit);

/// Frees the computed tensors of the constant store that nothing under `root` refers to.
void releaseUnusedConstants(Operation *root);

} // namespace glassine
