#pragma once

#include "tools/diff/Cut.h"
#include "tools/diff/SelfCheck.h"

namespace glassine {

/// A fault of the compiled code, narrowed down.
struct Blame {
  /// The fewest that show it. Empty if it cannot be made to show again.
  Nodes nodes;
  /// Where it first shows among those, which may be within the kernel that it was found after.
  CheckedTensor where;
  /// Absent if the kernels are wrong without any.
  std::optional<GuiltyRewrite> rewrite;
  /// Whether it is no fault after all: the same bits come of steps that each pass on their own.
  bool isRounding = false;
};

/// `found` is from `checkAgainstInterpreter` on the cutter's run.
Blame blame(const Cutter &cutter, const RecordedRun &run, const CheckedTensor &found,
            const Tolerance &tolerance);

} // namespace glassine
