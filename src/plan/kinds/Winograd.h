#pragma once

#include "ir/ops/GraphOps.h"
#include "ir/ops/Schedules.h"

#include <vector>

namespace glassine {

/// Winograd's F(m, r), which makes m neighbouring outputs of a window of r with m + r - 1 products:
/// `outputs = fromProducts * ((toWeights * weights) o (toInputs * inputs))`.
struct Winograd {
  using Matrix = std::vector<std::vector<double>>;

  /// The number of products must be 1, or even and at most `maxWinogradProducts`.
  Winograd(int64_t outputs, int64_t taps);

  Matrix toInputs, toWeights, fromProducts;
};

/// The method for a whole window, which applies each axis's matrices along that axis.
///
/// A window that is longer than r is cut into parts, and the last is filled up with zeros. Parts
/// act as more input channels: a window of 7 by F(5, 4) is 8 products, each over twice the
/// channels.
struct Patch {
  Patch(PatchAttr patch, ArrayRef<int64_t> window);

  /// For each axis, m, r, the number of products, and the number of parts.
  Extents outputs, taps, products, parts;
  std::vector<Winograd> methods;
};

/// How many patches cover each spatial axis of the result. The outputs of a patch lie as far apart
/// as the taps, so with a dilation of 2, one patch has the even outputs of a stretch and the next
/// has the odd ones.
Shape patchCounts(ConvOp conv, ArrayRef<int64_t> outputs);

} // namespace glassine
