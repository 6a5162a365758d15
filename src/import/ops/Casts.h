#pragma once

#include "import/Node.h"

namespace glassine {

/// `x` as a float8, float6 or float4 type, under the node's attribute 'saturate'.
Value castToSmallFloat(Node &node, Value x, DType dtype);

} // namespace glassine
