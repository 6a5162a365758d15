#pragma once

#include <cstdint>
#include <vector>

namespace glassine {

/// Winograd's F(m, 3), which makes m neighbouring outputs of a window of 3 with m + 2 products:
/// `outputs = fromProducts * ((toWeights * weights) o (toInputs * inputs))`. In two dimensions each
/// matrix is applied along both.
struct Winograd {
  using Matrix = std::vector<std::vector<double>>;

  /// `outputs` is m, and must be 2 or 4.
  explicit Winograd(int64_t outputs);

  int64_t outputs, products;
  Matrix toInputs, toWeights, fromProducts;
};

} // namespace glassine
