#pragma once

#include "import/Node.h"
#include "import/ops/ml/Forest.h"
#include "runtime/routines/Forest.h"

namespace glassine {

/// Compiles the trees to the tables of the routine `forest`, and calls it on `x`, which is float32
/// or float64. The result is [rows, targets], in that type.
Value emitForest(Node &node, const Forest &forest, Value x, runtime::forest::Aggregate aggregate);

} // namespace glassine
