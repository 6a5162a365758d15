#pragma once

#include "codegen/generators/common/Kernel.h"

namespace glassine {

/// What the anchor's window sees outside its input, which changes no sum or maximum.
Number paddingOf(Kernel &kernel);

/// Reads the input of a convolution or a pooling, padding included, without copying it.
///
/// The channels of one pixel are a row. Where a tap falls outside, its row is replaced by one in
/// scratch memory that holds the padding value, so the loop over channels has no test, and borders
/// need no code of their own. That needs adjacent channels; otherwise every read is masked.
class WindowInput {
public:
  /// With `overhang`, the caller may ask for outputs past the end of the last axis. It reads at
  /// most `width` channels at once.
  WindowInput(Kernel &kernel, WindowAttr window, int64_t width, bool overhang);

  /// The address of channel 0 under a tap of the window of `output`, whose channel is ignored.
  /// Where `inside` is given and false, the tap counts as padding. The window must have some.
  Address row(const Point &output, ArrayRef<Index> tap, Value inside = nullptr);

  Number read(Address row, Index channel, Lanes lanes);

private:
  Kernel &kernel;
  TensorAccess input;
  WindowAttr window;
  Number padding;
  /// For each spatial axis, whether a tap can be outside.
  SmallVector<bool> needsTest;
  Value paddingRow;
};

} // namespace glassine
