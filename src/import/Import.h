#pragma once

#include "import/ImportListener.h"
#include "import/model/Model.h"
#include "import/specialize/Specialization.h"
#include "ir/ops/GraphOps.h"

namespace glassine {

/// Makes a module with one `gl.graph @main`, whose inputs are in the file's order. Throws
/// `ModelError` or `NeedsInputs` for the model, and `InputError` for a specialization that does not
/// fit it.
mlir::OwningOpRef<mlir::ModuleOp> importModel(MLIRContext &context, const Model &model,
                                              const Specialization &specialization = {},
                                              const ImportListener &listener = {},
                                              const CustomOps &customOps = {});

} // namespace glassine
