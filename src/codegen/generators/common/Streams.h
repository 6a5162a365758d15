#pragma once

#include "codegen/generators/common/Kernel.h"

namespace glassine {

/// Prefetches what the epilogue will read and write for `count` elements from `point` on along
/// `lineAxis`, moved `distance` on along `axis`. Memory then works while a tile multiplies, where a
/// CPU's own prefetching would fall behind its bursts of accesses.
void fetchResults(Kernel &kernel, const Point &point, int64_t lineAxis, int64_t count, int64_t axis,
                  int64_t distance);

/// The last tap of the anchor's window, which alone sees pixels that no earlier output has. A
/// matrix product has no indices for it.
SmallVector<Index> lastTapOf(Operation *anchor);

} // namespace glassine
