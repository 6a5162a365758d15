#pragma once

#include "ir/Dialect.h"
#include "tensor/Tensor.h"

#include "mlir/IR/Builders.h"

#include <map>
#include <tuple>

namespace glassine {

class Emitter;
using Values = SmallVector<Value>;

/// An integer of generated code. Its constant part is kept apart, so that the addresses of a tile
/// visibly differ by constants, and arithmetic on constants emits nothing.
class Index {
public:
  Index(int64_t constant = 0) : offset(constant) {}
  Index(Emitter &emitter, Value base) : emitter(&emitter), base(base) {}

  std::optional<int64_t> constant() const { return base ? std::nullopt : std::optional(offset); }
  bool is(int64_t value) const { return constant() == value; }

  friend Index operator+(Index a, Index b);
  friend Index operator-(Index a, Index b);
  friend Index operator*(Index a, Index b);
  /// Division and remainder need a non-negative dividend and a positive divisor.
  friend Index operator/(Index a, Index b);
  friend Index operator%(Index a, Index b);
  friend Index min(Index a, Index b);
  friend Index max(Index a, Index b);

private:
  friend class Emitter;
  template <typename Op>
  static Index combine(Index a, Index b);
  Index variablePart() const { return base ? Index(*emitter, base) : Index(0); }

  Emitter *emitter = nullptr;
  Value base;
  int64_t offset = 0;
};

/// The lanes of a vector. A width of 1 means scalars.
struct Lanes {
  int64_t width = 1;
  /// Which lanes are in use, always including the first. Null for all.
  Value mask;
};

/// Where a load or a store goes. LoopOps.td has the meaning of the parts.
struct Address {
  Value buffer;
  Index offset;
  Index stride = 1;
  Value shift;
  /// Further lanes to leave out, or one bit for all. Null for none.
  Value valid;
  /// What the address stands for. Scratch memory has no tensor.
  mlir::StringAttr tensor;
  SmallVector<Index> indices;
  std::optional<int64_t> axis;
  /// Takes the place of each of `indices` for which it is not null: a vector of each lane's index.
  SmallVector<Value> laneIndices;
};

/// Writes the body of one kernel function. Every load, store, loop and index of generated code
/// comes from here.
class Emitter {
public:
  /// Appends to `entry`, the block of a function.
  explicit Emitter(mlir::Block *entry, bool expands = false);

  /// Whether each `Number` operation becomes machine arithmetic, and not one op that says it.
  const bool expands;

  mlir::OpBuilder builder;
  /// The origin of the ops that are made next.
  Location origin;
  /// The bits that narrow floats were decoded from. Using them again keeps a NaN's payload.
  llvm::DenseMap<std::pair<Value, DType>, Value> encodings;

  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(builder, origin, std::forward<Args>(args)...);
  }

  //===--- Integers -------------------------------------------------------------------------===//

  /// Computed once, on entry. Each symbol becomes one more argument of the function.
  Index dim(const Dim &dim);
  /// The symbols that have become arguments of the function, in order.
  ArrayRef<Dim> symbols() const { return symbolArguments; }

  Value value(Index index);
  /// The index that an int64 scalar holds.
  Index index(Value integer);
  /// Lane `i` holds `first + i * step`, as int64.
  Value sequence(Index first, Index step, int64_t width);
  Value less(Index a, Index b);
  /// Whether `0 <= index < extent`.
  Value inRange(Index index, Index extent);

  //===--- Values ---------------------------------------------------------------------------===//

  /// `element`, or a vector of `width` of them.
  static mlir::Type vectorOf(mlir::Type element, int64_t width);
  static int64_t widthOf(Value value);
  /// A constant of a scalar or vector type.
  Value constant(mlir::Type type, double value);
  Value integer(mlir::Type type, int64_t value);
  Value splat(Value scalar, int64_t width);
  /// A null `condition` counts as true.
  Value select(Value condition, Value ifTrue, Value ifFalse);
  /// The conjunction of two masks, each null, one bit or a vector.
  Value both(Value a, Value b);
  /// Whether a mask has any lane set, or all of them.
  Value isAny(Value mask);
  Value isAll(Value mask);
  /// The first `count` of `width` lanes.
  Lanes firstLanes(Index count, int64_t width);

  //===--- Control --------------------------------------------------------------------------===//

  using CarryingBody = function_ref<Values(Index, const Values &)>;
  /// Runs `body` on each index, passing it what the previous iteration returned.
  Values loop(Index begin, Index end, int64_t step, const Values &initial, CarryingBody body);
  void loop(Index begin, Index end, int64_t step, function_ref<void(Index)> body);
  /// As `loop` from 0, as straight-line code if `unroll` is set.
  Values repeat(int64_t count, bool unroll, const Values &initial, CarryingBody body);

  /// `otherwise` is the result if the condition is false.
  Values when(Value condition, const Values &otherwise, function_ref<Values()> body);
  void when(Value condition, function_ref<void()> body, function_ref<void()> otherwise = nullptr);

  /// Runs `body` once, on entry. It may use only dims and the function's arguments.
  void atEntry(function_ref<void()> body);

  //===--- Memory ---------------------------------------------------------------------------===//

  Value read(const Address &address, mlir::Type element, Lanes lanes);
  void write(Value value, const Address &address, Lanes lanes);
  /// Makes one float in memory the `kind` of itself and `value`, even if other threads do so too.
  void writeExtreme(Reduction kind, Value value, const Address &address);
  Value advance(Value buffer, Index offset, DType dtype);
  void prefetch(Value buffer, Index offset);

private:
  friend class Index;

  /// Makes a binary op on indices, unless an equal one is in scope.
  template <typename Op>
  Value indexOp(Value a, Value b);
  Value hoistedConstant(mlir::TypedAttr value);
  Index emitAtom(const Dim::AtomRef &atom);
  template <typename Op, typename... Leading>
  Op access(const Address &address, Lanes lanes, Leading... leading);

  mlir::Block *entry;
  /// Constants and dims go before this, so that they dominate all code.
  Operation *endOfPrologue;
  SmallVector<Dim> symbolArguments;
  std::map<Dim, Index, Dim::Less> dims;
  llvm::DenseMap<Attribute, Value> constants;
  llvm::DenseMap<std::tuple<mlir::TypeID, Value, Value>, Value> indexOps;
};

/// Erases the ops without effects that nothing uses, such as indices that no address needed.
void eraseUnusedOps(Operation *function);

} // namespace glassine
