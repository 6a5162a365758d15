#pragma once

#include "import/Node.h"

/// Caches of keys or values, as [batch, heads, positions, size], that have room to spare.
namespace glassine::microsoft {

/// `past`, once it is known to differ from `current` in its positions alone.
Value conformPast(Node &node, Value past, Value current);

/// Each sequence's first `count` positions, then zeros. `count` broadcasts to [batch, 1, 1, 1].
Value firstPositions(Node &node, Value heads, Value count);

/// How GroupQueryAttention stores its keys or its values.
class CacheEncoding {
public:
  /// `letter` is 'k' or 'v', and `shape` that of the new keys.
  CacheEncoding(Node &node, char letter, DType floatType, ArrayRef<Dim> shape);

  Value encode(Value x) const;
  /// The stored keys or values, in the type in which attention is computed.
  Value decode(Value stored) const;

private:
  Node &node;
  DType floatType;
  /// Null unless the cache is quantised.
  Value scale;
  int64_t bits;
};

} // namespace glassine::microsoft
