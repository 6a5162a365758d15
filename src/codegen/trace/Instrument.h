#pragma once

#include "codegen/trace/Sites.h"
#include "ir/ops/StepOps.h"

namespace glassine::trace {

/// The value that a dim will have in the traced run, unless that depends on data.
using DimValue = function_ref<std::optional<int64_t>(const Dim &)>;

/// Makes the kernels of the chosen launches, at the `loops` stage, report every statement. It adds
/// only copies and calls, so results stay the same. No other launch may share those kernels. The
/// code holds the two addresses, so it is of use in this process alone.
Instrumentation instrument(mlir::ModuleOp module, function_ref<bool(LaunchOp)> isChosen,
                           DimValue valueOf, Notify notify, void *user);

} // namespace glassine::trace
