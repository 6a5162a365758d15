#pragma once

#include "codegen/generators/common/Kernel.h"

namespace glassine {

/// The anchor's weights at `indices`, with lanes along their columns. The kernel either loads them
/// with strides, or computes them from smaller constants: see passes/Dequantization.h.
Number weightsAt(Kernel &kernel, ArrayRef<Index> indices, Lanes lanes);

} // namespace glassine
