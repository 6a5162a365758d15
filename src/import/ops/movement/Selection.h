#pragma once

#include "import/Node.h"

namespace glassine {

/// The elements or slices of `x` at a vector of positions along one axis.
Value takeAlong(Node &node, Value x, int64_t axis, Value positions);

/// The positions at which a vector of bools is true.
Value truePositions(Node &node, Value flags);

/// The positions along `axis` of the `k` largest or smallest elements, in order.
Value topPositions(Node &node, Value x, int64_t axis, const Dim &k, bool largest);

} // namespace glassine
