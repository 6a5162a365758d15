#pragma once

#include "codegen/generators/Kernel.h"

namespace glassine {

/// The anchor's weights at `indices`, with lanes along their columns. The kernel either loads them
/// with strides, or widens them from constants: see passes/Widening.h.
Number weightsAt(Kernel &kernel, ArrayRef<Index> indices, Lanes lanes);

} // namespace glassine
