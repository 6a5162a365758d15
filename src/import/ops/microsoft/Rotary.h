#pragma once

#include "import/Node.h"

/// The rotary embedding, which is an op of its own and a step of GroupQueryAttention.
namespace glassine::microsoft {

/// The angles by which pairs of elements turn, each [batch or 1, 1, positions, pairs].
struct Rotation {
  Value cos, sin;
  /// Whether a pair is two neighbours, or else one element from each half.
  bool isInterleaved;
};

/// `positions` is [batch or 1, positions], and the tables are the input `first` and the next.
Rotation readRotation(Node &node, Value positions, size_t first, bool isInterleaved);

/// Turns the start of each head, and leaves any rest. `x` may have fewer positions than `rotation`.
Value rotate(Node &node, Value x, const Rotation &rotation);

/// [1, count], from one element on.
Value positionsFrom(Node &node, Value first, const Dim &count);

} // namespace glassine::microsoft
