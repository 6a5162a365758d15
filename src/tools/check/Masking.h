#pragma once

#include "ir/ops/GraphOps.h"

/// The patterns by which healthy models get rid of infinities and NaNs.
namespace glassine {

/// No activation is this large: it stands for infinity, as a mask or as a bound of Clip.
constexpr double standInForInfinity = 1e30;

/// A softmax, or the exponential of one that is spelled out.
bool weighsBySoftmax(Operation *op);

/// A selection whose condition comes from a test for NaN.
bool replacesNaN(Operation *op);

/// Whether it picks among its operands' elements or only tests them, so that one may go unused.
bool mayDropElements(Operation *op);

/// Whether the value gets to a softmax through elementwise ops and moves alone.
bool reachesSoftmax(Value value);

} // namespace glassine
