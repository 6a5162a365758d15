#pragma once

#include "ir/Constant.h"
#include "ir/GraphOps.h"
#include "target/Target.h"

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

/// Whether the window and the types allow the method at all.
bool suitsWinograd(ConvOp conv);

/// The most that the method may add to the weights that a run reads. The first layers get it, which
/// have the fewest weights for their work.
constexpr int64_t maxWinogradGrowth = 96 << 20;

/// The bytes that it adds to those of one convolution.
int64_t winogradGrowth(ConvOp conv, int64_t outputs);

/// The m that should be fastest for a convolution that suits it, of those that add at most
/// `spareBytes`, or 0 if the direct sum should be.
int64_t chooseWinograd(ConvOp conv, const Target &target, int64_t spareBytes);

/// The weights as panels, in which each of the method's products takes the place of a tap.
Constant packWinogradPanels(const Constant &weights, const Winograd &method, int64_t width,
                            StringRef name);

} // namespace glassine
