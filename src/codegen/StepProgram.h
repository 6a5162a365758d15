#pragma once

#include "runtime/Program.h"
#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

struct StepProgram {
  /// Complete but for `weightsId` and `metadata`.
  runtime::Program program;
  /// The names of the functions that its launches number.
  std::vector<std::string> kernels;
};

/// Turns the graph of a module at the `loops` stage into the data that the runtime executes.
StepProgram buildStepProgram(mlir::ModuleOp module, const Target &target);

} // namespace glassine
