#pragma once

#include "ir/Dialect.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace glassine::trace {

/// The name under which a trace shows what `op` computes from its operands, such as "+" or "exp".
/// Empty for ops that are not the model's arithmetic.
std::string functionName(Operation *op);

/// For an op that only picks lanes of its first operand, the lane behind each of its own.
std::optional<std::vector<int64_t>> laneSources(Operation *op);

/// Decides how a function's values become statements. Most are written out inside the expression
/// of the store that they lead to. One that a loop carries, or that would be written out more than
/// once, is a variable with statements of its own.
class Dataflow {
public:
  explicit Dataflow(Operation *function);

  /// The variable that the value is part of, named by one of its values. Null for other values.
  Value variableOf(Value value) const;

  struct Assignment {
    Value variable, source;
    /// The op in front of which the assignment happens.
    Operation *before;
  };
  /// The assignments, in no order. One whose source is `variable` itself defines a temporary.
  ArrayRef<Assignment> assignments() const { return assigned; }

private:
  void use(Value value, Operation *user);

  struct Uses {
    int count = 0;
    bool isRepeated = false;
  };
  llvm::MapVector<Value, Uses> uses;
  SmallVector<std::pair<Value, Operation *>> pending;
  llvm::EquivalenceClasses<Value> variables;
  SmallVector<Assignment> assigned;
};

} // namespace glassine::trace
