#pragma once

#include "tools/diff/noise/Noise.h"
#include "tools/observe/SourceGraph.h"

namespace glassine {

/// The tensors of one run of a graph, each with the iterations of the loops that it is in.
class TensorLog {
public:
  using Entries = std::map<Extents, Tensor>;

  Tensor &at(Value value, ArrayRef<int64_t> iterations) {
    return tensors[value][Extents(iterations)];
  }
  /// The tensor, or null if it is not there. Iterations of loops that the value is not in are
  /// ignored.
  Tensor find(Value value, ArrayRef<int64_t> iterations) const;
  bool has(Value value) const { return tensors.contains(value); }
  void keepOnly(function_ref<bool(Value)> wanted) {
    for (auto &entry : llvm::make_early_inc_range(tensors))
      if (!wanted(entry.first))
        tensors.erase(entry.first);
  }
  /// The value's tensors, in the order of the iterations.
  const Entries &entriesOf(Value value) const { return tensors.at(value); }

private:
  llvm::DenseMap<Value, Entries> tensors;
};

struct ReplayRequest {
  /// Tensors that replace the computed ones once those have been visited, so that each comparison
  /// sees only the error made since the last such tensor.
  const TensorLog *substitutes = nullptr;
  /// The tensors of the real run, which include what its random ops drew.
  const TensorLog *stored = nullptr;
  /// Whether to leave out what neither an output nor a stored tensor needs.
  bool skipsDeadOps = false;
  /// Whether the substitutes come from a run that had random draws of its own.
  bool hasOtherDraws = false;
  /// Whether to estimate noise and, if so, the precision in which the substitutes' run kept its
  /// floats.
  std::optional<Precision> storage;
  /// Whether to track the effect of normalisations' epsilons too. It needs `storage`.
  bool followsEpsilons = false;
  /// Gets each value that has an ONNX name, but a constant only if it is an output.
  std::function<void(Value value, ArrayRef<int64_t> iterations, const Estimate &computed)> visit;
};

/// Why a replay ended early.
struct ReplayFailure {
  std::string message;
  NodeAttr node;
  Extents iterations;
};

/// Interprets the graph, with each step in float64 and its result rounded to its type.
std::optional<ReplayFailure> replay(const SourceGraph &graph, ArrayRef<Tensor> inputs,
                                    const ReplayRequest &request);

/// Whether it is the result of a random op.
bool isDraw(Value value);

/// Whether the value has an ONNX name, and is either computed or an output.
bool isWorthComparing(Value value);

} // namespace glassine
