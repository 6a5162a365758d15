#pragma once

#include "tools/diff/SelfCheck.h"

/// What becomes of errors as they are handed on. No node need be at fault for an output to be far
/// off: the sine of a large phase, for one, amplifies the rounding before it.
namespace glassine {

/// Sets `result.outputs` and `result.jumps`.
void describeInheritedError(const SourceGraph &graph, const Signature &signature,
                            const CheckedRun &checked, const Tolerance &tolerance,
                            DiffResult &result);

} // namespace glassine
