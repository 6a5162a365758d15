#pragma once

#include "compile/Options.h"
#include "passes/Decisions.h"
#include "target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace glassine {

/// All that a pass may know besides the IR.
struct PassSettings {
  Target target;
  Decisions decisions;
  int64_t foldGrowthLimit;
};

struct PipelinePass {
  /// The stage that it leads to.
  Stage stage;
  StringRef name;
  void (*run)(mlir::ModuleOp module, const PassSettings &settings);
};

/// Every pass from the `graph` stage to `loops`, in order. It is the same at every level.
ArrayRef<PipelinePass> pipeline();

// Both throw `Error` with the names that there are.
const PipelinePass &passNamed(StringRef name);
Rewrite rewriteNamed(StringRef name);

} // namespace glassine
