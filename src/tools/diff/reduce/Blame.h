#pragma once

#include "tools/diff/SelfCheck.h"
#include "tools/diff/reduce/Cut.h"

namespace glassine {

/// A fault of the compiled code, narrowed down.
struct Blame {
  /// The fewest nodes that show the fault. Empty if it cannot be repeated.
  Nodes nodes;
  /// The first wrong tensor among those nodes. It may be inside the kernel whose result was found
  /// wrong.
  CheckedTensor where;
  /// The rewrite to blame. Absent if the kernels are wrong without any.
  std::optional<GuiltyRewrite> rewrite;
  /// Whether it is only rounding: the same bits result from steps that each pass when checked
  /// alone.
  bool isRounding = false;
};

/// `found` is from `checkAgainstInterpreter` on the cutter's run.
Blame blame(const Cutter &cutter, const ObservedRun &run, const CheckedTensor &found,
            const Tolerance &tolerance);

} // namespace glassine
