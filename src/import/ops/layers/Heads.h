#pragma once

#include "import/Node.h"

/// What the attention ops share. Tensors of heads are [batch, heads, positions, size].
namespace glassine {

/// An attribute that counts heads.
int64_t headsAttr(Node &node, StringRef name);

/// From [batch, positions, heads * size], and back.
Value splitHeads(Node &node, Value x, const Dim &heads);
Value mergeHeads(Node &node, Value x);

struct Attention {
  /// Neighbouring heads of `query` share a head of the other two, if those have fewer.
  Value query, key, value;
  /// Is added to the scores [batch, heads, queries, keys], to which it broadcasts. May be null.
  Value bias;
  /// Unless it is 0, scores are first squashed by tanh to within this.
  float softcap = 0;
  /// For each head, the score of one more key, whose value is zero. May be null.
  Value sink;
};

/// Where heads share keys, these have an axis for the groups and one for their members.
struct AttentionStages {
  /// The scores after each stage: scaled, capped, biased, and made into weights.
  Value scores[4];
  Value bias, result;
};

/// Attention with the node's attribute 'scale'. The operands must be of float32 or float64.
AttentionStages attendByHead(Node &node, const Attention &attention);

/// One of the stages, with one axis for the heads.
Value ungrouped(Node &node, const Attention &attention, Value stage);

/// The result of `attendByHead`, with the heads merged.
Value attend(Node &node, const Attention &attention);

/// `bias`, which may be null, and the lowest number where `isVisible` is false.
Value hideKeys(Node &node, Value bias, Value isVisible, DType dtype);

} // namespace glassine
