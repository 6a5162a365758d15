#pragma once

#include "import/specialize/SymbolicOps.h"

#include "llvm/ADT/MapVector.h"

namespace glassine {

/// What is known of each value's elements at compile time. It learns of ops as the builder makes
/// them.
class KnownValues : public mlir::OpBuilder::Listener {
public:
  KnownValues(Cursor &cursor, Assumptions &assumptions)
      : cursor(cursor), assumptions(assumptions) {}

  /// Whether the value depends on no input, not even on a shape.
  bool isConstant(Value value) const { return dependenceOf(value) == Dependence::Nothing; }
  /// The value, if it is constant and evaluating it neither fails nor is too much work.
  std::optional<Tensor> constantOf(Value value);
  /// The elements of a small integer or bool tensor, if all are known as dims.
  std::optional<Shape> dimsOf(Value value);

  /// The elements of an integer or bool tensor. Each that is unknown becomes a symbol, which is
  /// read at run time and may be negative.
  Shape read(Value value);

  /// The same extents, with symbols for those that would make arithmetic on the shape slow.
  Shape abbreviate(ArrayRef<Dim> shape);

  /// The value of a dim that must be known to compile, which is the witness's, under a guard.
  /// Throws `NeedsInputs` if there is none. `what` names the dim in errors.
  int64_t specialize(const Dim &dim, StringRef what);
  /// As `constantOf`, for a value that must be known to compile.
  Tensor specialize(Value value, StringRef what);
  /// Throws `NeedsInputs` for the values of the inputs that these opaque dims depend on.
  [[noreturn]] void needValuesOf(ArrayRef<Dim> dims, StringRef what);

  void notifyOperationInserted(Operation *op, mlir::OpBuilder::InsertPoint) override;
  /// Erases an op that has no uses.
  void erase(Operation *op);
  /// Drops what is known of a value that is about to be erased.
  void forget(Value value);
  /// Notes that the op that makes `value` defines `symbol`.
  void setSource(const Dim &symbol, Value value) { sourcesOfSymbols[symbol] = value; }

  /// The numbers of reusable symbols so far. `restore` drops the later ones when a region ends.
  struct Snapshot {
    size_t read, abbreviations;
  };
  Snapshot snapshot() const { return {reusable.read.size(), reusable.abbreviations.size()}; }
  void restore(Snapshot before);

private:
  enum class Dependence : uint8_t { Nothing, Shapes, Data };
  Dependence dependenceOf(Value value) const;
  Dependence dependenceOf(Operation *op) const;

  Elements elementsOf(Value value);
  /// Runs the ops that make `value`, with the witness's dims.
  std::optional<Tensor> evaluate(Value value);
  Dim readElement(Value source, int64_t index);
  Dim symbolFor(const Dim &extent);
  [[noreturn]] void needValuesOf(SmallVector<Value> pending, StringRef what);

  Cursor &cursor;
  Assumptions &assumptions;
  llvm::DenseMap<Value, Dependence> dependences;
  /// For values that have symbolic elements and are not constant.
  llvm::DenseMap<Value, Elements> symbolic;
  /// Small results of `evaluate`, and empty tensors where it gave up.
  llvm::DenseMap<Value, Tensor> evaluated;
  std::map<Dim, Value, Dim::Less> sourcesOfSymbols;
  struct {
    llvm::MapVector<std::pair<Value, int64_t>, Dim> read;
    llvm::MapVector<Dim, Dim, std::map<Dim, unsigned, Dim::Less>> abbreviations;
  } reusable;
};

} // namespace glassine
