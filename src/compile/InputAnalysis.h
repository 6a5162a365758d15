#pragma once

#include "compile/InputHints.h"
#include "ir/ops/GraphOps.h"
#include "target/TypicalSizes.h"

namespace glassine {

/// Finds valid inputs for a graph of tensors, given the shapes of some of them.
InputHints analyzeInputs(GraphOp graph, const std::map<std::string, Extents> &given);

} // namespace glassine
