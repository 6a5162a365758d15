#pragma once

#include "import/Node.h"

namespace glassine {

/// The product as MatMul has it. `zeros` makes it an integer product. The first must broadcast to
/// a column of `lhs`, and the second to a row of `rhs`.
Value multiply(Node &node, Value lhs, Value rhs, ArrayRef<Value> zeros = {});

} // namespace glassine
