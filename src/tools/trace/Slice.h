#pragma once

#include "tools/trace/Frame.h"

#include <map>
#include <set>

namespace glassine::trace {

/// Runs the instrumented code once more, which must do the same each time.
using Rerun = function_ref<void(Listener)>;

/// Some of a run's statements: by launch and unit, their numbers within the unit. Each lane of a
/// statement has a number, whether or not it is active.
using Selection = std::map<std::pair<size_t, int64_t>, std::set<int64_t>>;

/// The statements on which the last value of `cell` depends. A real layer has too many statements
/// to keep, so this goes back launch by launch: one run finds the units that store a wanted cell,
/// and the next follows the dependences within those alone.
Selection sliceBackwards(const Instrumentation &code, Cell cell, Rerun rerun);

} // namespace glassine::trace
