#pragma once

#include "ir/ops/GraphOps.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// The elementwise ops that make a tensor, with the views between them. A kernel can compute such a
/// tensor where it needs it, once the views have been moved to the formula's operands.
class Formula {
public:
  /// The ops that make a mask out of rows and columns, such as the positions of the queries and of
  /// the keys. There are none if that takes a whole matrix, which is then read either way.
  static Formula ofMask(Value mask);
  /// The ops that decode or clear the elements of a stored tensor, such as a cache of int8.
  static Formula ofDecoded(Value decoded);

  /// The tensor again, broadcast to `shape`, by new ops of that shape in front of `before`. The
  /// elementwise ones are added to `made`. Without ops, it is the tensor itself.
  Value repeat(ArrayRef<Dim> shape, Operation *before, Location origin,
               llvm::SetVector<Operation *> &made) const;

private:
  explicit Formula(Value root) : root(root) {}

  /// Adds the ops that make `value`, and returns whether all their operands are rows or columns.
  bool addMask(Value value);

  Value root;
  llvm::SmallPtrSet<Operation *, 8> ops;
  size_t uses = 0;
};

/// The operand that an op of `Formula::ofDecoded` decodes. Null for any other op.
Value encodedOperand(Operation *op);

} // namespace glassine
