#pragma once

#include "tools/diff/SelfCheck.h"

/// How errors grow from node to node. No node need be at fault for an output to be far off: the
/// sine of a large phase, for one, amplifies the rounding before it.
namespace glassine {

/// Sets `result.outputs` and `result.jumps` from `checked`, the comparison with the reference.
/// `own` is the comparison with the interpreter.
void describeInheritedError(const ObservedRun &run, const Signature &signature,
                            const CheckedRun &own, const CheckedRun &checked,
                            const Tolerance &tolerance, DiffResult &result);

} // namespace glassine
