#pragma once

#include "import/Node.h"

namespace glassine {

/// The results of one iteration.
struct Iteration {
  /// The values for the next iteration, whose shapes may differ from this one's.
  SmallVector<Value> carried;
  /// Tensors of one shape in every iteration. The loop's result has them along a new first axis.
  SmallVector<Value> scanned;
  /// 0 to stop, and else 1.
  Dim goesOn = 1;
};

/// Imports one iteration. It is called as often as it takes to find which dims stay the same.
using LoopBody = function_ref<Iteration(const Dim &number, ArrayRef<Value> carried)>;

/// Runs `body` at most `tripCount` times, from `first.carried` and while `goesOn`. Returns the last
/// carried values and all the scanned ones. Iterations that a `gl.loop` cannot express, as when a
/// rank changes or an axis depends on the number, are unrolled under guards.
Iteration emitLoop(Node &node, const std::optional<Dim> &tripCount, const Iteration &first,
                   LoopBody body);

} // namespace glassine
