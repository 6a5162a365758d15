#pragma once

#include "compile/InputHints.h"
#include "ir/GraphOps.h"

namespace glassine {

/// A likely size for an input's axis that nothing constrains.
int64_t usualExtent(StringRef dimName, int64_t axis, int64_t rank);

/// Finds valid inputs for a graph of tensors, given the shapes of some of them.
InputHints analyzeInputs(GraphOp graph, const std::map<std::string, Extents> &given);

} // namespace glassine
