#pragma once

#include "tools/observe/Observer.h"
#include "tools/observe/SourceGraph.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// Whether the value has an ONNX name, and is either computed or an output.
bool isNamedResult(Value value);

/// False for a list in a loop, which may grow, and would be copied in each iteration.
inline bool isWorthStreaming(Value value) {
  return !isList(dtypeOf(value)) || !value.getParentRegion()->getParentOfType<LoopOp>();
}

/// Whether two lists of iterations, outermost first, agree as far as both go.
inline bool isWithin(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  return a.take_front(b.size()) == b.take_front(a.size());
}

/// The course that a model takes on some inputs. It keeps no tensor but the outputs: whoever wants
/// others has the model run again.
class ObservedRun {
public:
  /// The observer and the inputs' memory must outlive it. Throws as `Session::run` does, unless a
  /// variant had started: then `failure` holds the error.
  ObservedRun(const Observer &observer, ArrayRef<NamedTensor> given);

  const Session &session() const { return observer.session; }
  const SourceGraph &graph() const { return *source; }
  std::shared_ptr<const SourceGraph> sharedGraph() const { return source; }
  /// The inputs as they were given, and as the graph takes them.
  ArrayRef<NamedTensor> given() const { return feeds; }
  ArrayRef<Tensor> arguments() const { return inputs; }
  std::exception_ptr failure() const { return error; }
  int64_t outputBytes() const;

  /// Whether the run has the value in memory, and not only within a kernel. Lists count only as
  /// outputs.
  bool stores(Value value) const { return stored.contains(value); }
  std::vector<Value> storedValues() const { return {stored.begin(), stored.end()}; }
  /// Whether the run neither did nor needed the op. After a failure none counts as dead, since
  /// unoptimised code runs them all, and one may be the cause.
  bool isDead(Operation *op) const { return dead.contains(op); }
  /// Whether the op's kernel rounds more than the op would, as by Winograd's method.
  bool approximates(Operation *op) const;
  /// The iterations of the loops around the block, for each time that it ran.
  ArrayRef<Extents> iterationsOf(mlir::Block *block) const;

  using Receiver = function_ref<void(Value value, ArrayRef<int64_t> iterations, Tensor tensor)>;
  /// Runs the model again, and passes on each wanted value whenever it is made, stored or not. One
  /// that the interpreter fails to recompute is left out. Throws if only this run fails.
  void stream(ArrayRef<Value> wanted, Receiver receive) const;

private:
  const Observer &observer;
  std::vector<NamedTensor> feeds;
  std::shared_ptr<const SourceGraph> source;
  size_t variant = 0;
  std::vector<Tensor> inputs;
  llvm::DenseMap<Value, Tensor> outputs;
  std::exception_ptr error;
  llvm::DenseSet<Value> stored;
  llvm::DenseSet<Operation *> dead;
  /// The names and ops of the nodes in kernels that approximate.
  std::set<std::pair<std::string, std::string>> approximated;
  llvm::DenseMap<mlir::Block *, std::vector<Extents>> passes;
};

} // namespace glassine
