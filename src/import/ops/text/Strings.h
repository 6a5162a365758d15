#pragma once

#include "import/Node.h"

namespace glassine {

/// A cast of which one side or both are strings.
Value castStrings(Node &node, Value x, DType to);

/// Where two tensors of strings, which broadcast, are equal.
Value equalStrings(Node &node, Value a, Value b);

/// Joins each pair of strings of two tensors that broadcast.
Value concatStrings(Node &node, Value a, Value b);

/// The zero of any element type, as rank 0. That of strings is the empty one.
Value zeroOf(Node &node, DType dtype);

/// The same values in one of the few types that routines read: float32, float64, int64, uint64 or
/// string.
Value forRoutine(Node &node, Value x);

} // namespace glassine
