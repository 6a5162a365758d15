#pragma once

#include "import/Node.h"

/// What the ops that slide a window over [n, c, spatial...] have in common.
namespace glassine {

/// A window as a node's attributes describe it.
struct SlidingWindow {
  Extents size, strides, dilations;
  Shape before, after;
  /// What `after` must be in the IR to give as many outputs as ONNX does.
  Shape reach;

  WindowAttr attr(Node &node) const {
    return WindowAttr::get(node.emit().context(), size, strides, dilations, before, reach);
  }
};

ArrayRef<Dim> spatialShape(Value x);

/// An attribute of `length` values of at least `least`, which is also their default.
Extents listAttr(Node &node, StringRef name, size_t length, int64_t least);

SlidingWindow readWindow(Node &node, Value x, ArrayRef<int64_t> size);
SlidingWindow readPoolWindow(Node &node);

/// The first two operands of a convolution, in agreement with each other and with its attributes.
struct Convolution {
  Value x, weights;
  int64_t groups;
  SlidingWindow window;
};
Convolution readConvolution(Node &node);

/// `bias` may be null.
Value addChannelBias(Node &node, Value result, Value bias);

} // namespace glassine
