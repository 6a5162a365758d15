#pragma once

#include "import/Node.h"

/// Caches of keys or values, as [batch, heads, positions, size], that have room to spare.
namespace glassine::microsoft {

/// A cache of `length` positions: for each sequence, the first `kept` of `past`, then the first
/// `added` of `current`, then zeros, since the rest of `past` may hold anything. `past` may be
/// null, and the counts broadcast to [batch, 1, 1, 1].
Value extendCache(Node &node, Value past, Value kept, Value current, Value added,
                  const Dim &length);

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
