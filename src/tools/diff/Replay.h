#pragma once

#include "tools/diff/noise/Noise.h"
#include "tools/observe/ObservedRun.h"

namespace glassine {

/// A tensor that replaces the computed one once that has been visited, so that each comparison sees
/// only the error made since the last such tensor.
struct Substitute {
  Tensor tensor;
  /// Whether its run's later tensors were made from it. One from within a fused kernel was
  /// recomputed on the side. Absent if that is not known.
  std::optional<bool> isStored;
};

struct ReplayRequest {
  /// A request that goes on from each tensor that the run stores.
  static ReplayRequest fromStored(const ObservedRun &run);

  /// The values whose tensors in the real run the callbacks get as `real`, which is otherwise null.
  std::vector<Value> watched;
  /// May be empty, and may return a null tensor.
  std::function<Substitute(Value value, ArrayRef<int64_t> iterations, const Tensor &real)>
      substitute;
  /// Whether the substitutes come from another run, with its own random draws and kernels.
  bool isForeign = false;
  /// Whether to estimate noise and, if so, the precision in which the substitutes' run kept its
  /// floats.
  std::optional<Precision> storage;
  /// Gets each value for which `isNamedResult` holds, just after `substitute` has.
  std::function<void(Value value, ArrayRef<int64_t> iterations, const Estimate &computed,
                     const Tensor &real)>
      visit;
};

/// Why a replay ended early.
struct ReplayFailure {
  std::string message;
  NodeAttr node;
  Extents iterations;
};

/// Interprets the run's graph on its inputs and random draws, with each step in float64 and its
/// result rounded to its type. The model runs again alongside, and only live tensors are held.
std::optional<ReplayFailure> replay(const ObservedRun &run, const ReplayRequest &request);

} // namespace glassine
