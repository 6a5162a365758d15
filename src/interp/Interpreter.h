#pragma once

#include "interp/Bindings.h"
#include "ir/ops/GraphOps.h"

/// The meaning of the graph ops, as plain loops that share nothing with the kernel generators.
namespace glassine {

/// Watches a run of the interpreter. Each part may be left empty. What the tensors of strings and
/// lists point to lasts only as long as the run.
struct InterpreterHooks {
  /// Sees each value, the arguments of blocks included, as soon as it exists.
  std::function<void(Value value, const Tensor &tensor)> define;
  /// Called before and after each op, and at the start of each of its regions. `after` may replace
  /// a result with a tensor of the same type and shape.
  std::function<void(Operation *op, const Bindings &bindings)> before;
  std::function<void(Operation *op, llvm::MutableArrayRef<Tensor> results,
                     const Bindings &bindings)>
      after;
  std::function<void(mlir::Block &block, ArrayRef<Tensor> arguments, const Bindings &bindings)>
      enter;
  /// Whether to leave an op out, unseen. All that read its results must be left out too.
  std::function<bool(Operation *op)> skips;
};

/// Runs a graph of tensors, and returns outputs that share memory with nothing. Throws `InputError`
/// for inputs of the wrong type, `GuardError` for a failed guard or a symbol that the inputs give
/// two values, and `RunError` for an op that fails.
std::vector<Tensor> interpret(GraphOp graph, ArrayRef<Tensor> inputs,
                              const InterpreterHooks &hooks = {});

/// The result of one op that makes a tensor, which may share memory with an operand. Operands of an
/// op that only moves elements may have any one element type. Throws `RunError` if the op fails.
Tensor evaluateOp(Operation *op, ArrayRef<Tensor> operands, const Bindings &bindings = {});

/// The zero point of each element of an integer product's operand, which has `shape`.
Tensor spreadZeroPoint(Operation *product, size_t side, Tensor zero, ArrayRef<int64_t> shape);

/// The results of a branch, a loop or a call, whose symbols it binds. `used` has a tensor for each
/// visit of `forEachValueUsed`. Throws as `interpret` does.
std::vector<Tensor> evaluateFlow(Operation *op, ArrayRef<Tensor> used, Bindings &bindings);

/// Whether two values are in a guard's relation.
bool holds(int64_t lhs, Relation relation, int64_t rhs);

/// Throws `GuardError` unless the guard's relation holds.
void checkGuard(GuardOp guard, const Bindings &bindings);

/// The second line of the error for a failed guard: "it needs a == b, but they are 2 and 3".
std::string describeUnmet(const Dim &lhs, Relation relation, const Dim &rhs,
                          const Bindings &bindings);

} // namespace glassine
