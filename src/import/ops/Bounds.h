#pragma once

#include "import/Node.h"

namespace glassine {

/// Fails the run with `reason`, unless each of these integers is from `low` to `high`.
void requireWithin(Node &node, Value integers, const Dim &low, const Dim &high, StringRef reason);

} // namespace glassine
