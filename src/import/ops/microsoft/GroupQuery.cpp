// GroupQueryAttention, whose sequences each have a length of their own in one cache.

#include "import/ops/layers/Heads.h"
#include "import/ops/microsoft/Cache.h"
#include "import/ops/microsoft/Microsoft.h"
#include "import/ops/microsoft/Rotary.h"

namespace glassine::microsoft {

using enum ScalarFn;

static Attention readGroupedHeads(Node &node) {
  int64_t heads = headsAttr(node, "num_heads"), groups = headsAttr(node, "kv_num_heads");
  Value key = node.optionalInput(1), value = node.optionalInput(2);
  check(!key == !value, "it needs both 'key' and 'value', or neither");
  if (!key) {
    Value packed = splitHeads(node, node.input(0), Dim(groups) * 2 + heads);
    return {sliceAxis(node, packed, 1, 0, heads), sliceAxis(node, packed, 1, heads, groups),
            sliceAxis(node, packed, 1, heads + groups, groups)};
  }
  Value query = splitHeads(node, node.input(0), heads);
  key = splitHeads(node, key, groups);
  Shape shape(shapeOf(query));
  Dim queries = shape[2], keys = shapeOf(key)[2];
  // A layer that shares another's cache has no keys of its own.
  if (keys != queries)
    node.assumptions().require(isEqual(min(keys, max(queries - keys, keys - queries)), 0),
                               "'key' must be as long as 'query', or empty");
  shape[1] = groups;
  shape[2] = keys;
  constexpr StringRef reason = "'query', 'key' and 'value' differ in batch, length or head size";
  return {query, node.conform(key, shape, reason),
          node.conform(splitHeads(node, value, groups), shape, reason)};
}

namespace {

/// Unless a comment says otherwise, a tensor of counts or positions broadcasts to the scores.
class GroupQuery {
public:
  explicit GroupQuery(Node &node) : node(node), dtype(dtypeOf(node.input(0))) {
    refuseInput(node, 14, "q_norm_weight");
    refuseInput(node, 15, "k_norm_weight");
    check(node.intAttr("causal") == 0 || isOn(node, "causal"), "'causal' must be 0 or 1");
    check(isCausal || window < 0, "'local_window_size' must be -1 where 'causal' is 0");
    check(!pastKey == !pastValue, "it needs both 'past_key' and 'past_value', or neither");
    if (pastKey) {
      check(rankOf(pastKey) == 4,
            "the past does not have the axes [batch, heads, positions, size]");
      pastValue =
          node.conform(pastValue, shapeOf(pastKey), "'past_key' and 'past_value' differ in shape");
      capacity = shapeOf(pastKey)[2];
    }
    node.widenInputs();
    attention = readGroupedHeads(node);
    batch = shapeOf(attention.query)[0], queries = shapeOf(attention.query)[2];
    newKeys = shapeOf(attention.key)[2];
    if (isSliding) {
      check(window > 0 && pastKey, "'sliding_window_cache' needs 'local_window_size' and a past");
      node.assumptions().require(isAtMost(window, capacity),
                                 "the past is shorter than 'local_window_size'");
    }
    readLengths();
  }

  Value import() {
    if (isOn(node, "do_rotary")) {
      Rotation rotation =
          readRotation(node, rotaryPositions(), 7, isOn(node, "rotary_interleaved"));
      attention.query = rotate(node, attention.query, rotation);
      attention.key = rotate(node, attention.key, rotation);
    }
    attention.key = remember('k', pastKey, attention.key);
    attention.value = remember('v', pastValue, attention.value);
    Value keys = node.emit().iota(shapeOf(attention.key)[2], 0);
    if (isSliding)
      keys = node.map(Add, {keys, evicted(kept)});
    Value isVisible = visible(keys);
    attention.bias = hideKeys(node, readBias(keys), isVisible, widened(dtype));
    attention.softcap = std::max(node.floatAttr("softcap"), 0.0F);
    attention.sink = readSink();
    AttentionStages stages = attendByHead(node, attention);
    setScores(stages, isVisible);
    Value result = mergeHeads(node, ungrouped(node, attention, stages.result));
    // A window of 0 hides even a query's own key.
    return window == 0 ? filled(node, dtype, shapeOf(result), 0) : node.emit().cast(result, dtype);
  }

private:
  Value countsInput(size_t index, StringRef name) {
    node.assumptions().require(isEqual(product(shapeOf(node.input(index))), batch),
                               format("'{0}' needs one element for each sequence", name));
    return node.emit().reshape(node.emit().cast(node.input(index), DType::I64), {batch, 1, 1, 1});
  }

  void readLengths() {
    total = node.extent(node.values().read(node.scalarInput(6, "'total_sequence_length'")).front(),
                        "'total_sequence_length' is negative");
    node.assumptions().require(isAtMost(queries, total),
                               "'total_sequence_length' is less than the new sequence's");
    lengths = node.map(Add, {countsInput(5, "seqlens_k"), 1});
    // Otherwise only a first prompt may be padded, and so be shorter than the queries.
    Dim shortest = isPadded ? Dim(1) : min(queries, 1 + (total - queries) * queries);
    requireWithin(node, lengths, shortest, total,
                  "'seqlens_k' plus 1 is less than the new sequence's length, or more than "
                  "'total_sequence_length'");
    unpadded = node.map(Min, {lengths, node.scalar(queries)});
    if (isPadded) {
      check(isCausal && pastKey, "'query_seqlens' needs 'causal' and a past");
      node.assumptions().require(isEqual(newKeys, queries),
                                 "'query_seqlens' needs a key for each query");
      Value given = countsInput(16, "query_seqlens");
      requireWithin(node, node.map(Min, {given, node.map(Sub, {unpadded, given})}), 0, queries,
                    "'query_seqlens' is negative, or counts more tokens than there are");
      unpadded = given;
    }
    positions =
        node.map(Add, {node.emit().iota({queries, 1}, 0), node.map(Sub, {lengths, unpadded})});
    kept = node.map(Sub, {lengths, node.map(Min, {unpadded, node.scalar(newKeys)})});
    if (isSliding)
      return;
    // Without 'query_seqlens', this bounds what each sequence takes from the past.
    node.assumptions().require(
        isAtMost(total, capacity + newKeys),
        "'total_sequence_length' is more than the past and the new keys hold");
    if (isPadded)
      requireWithin(node, kept, 0, capacity, "'seqlens_k' counts more keys than the past holds");
  }

  /// [batch, queries].
  Value rotaryPositions() {
    Shape shape{batch, queries};
    Value places = node.emit().reshape(positions, shape), given = node.optionalInput(9);
    if (given) {
      constexpr StringRef reason = "'position_ids' must be [batch, sequence]";
      check(rankOf(given) == 2, reason.data());
      node.assumptions().require(isAtMost(queries, shapeOf(given)[1]), reason);
      places = node.conform(sliceAxis(node, given, 1, 0, queries), shape, reason);
    }
    if (isPadded)
      return node.map(Select, {node.map(Less, {node.emit().iota(queries, 0),
                                               node.emit().reshape(unpadded, {batch, 1})}),
                               places, 0});
    if (!given)
      return places;
    // A first prompt counts on from the very first element.
    Value first = node.emit().slice(places, {0, 0}, {1, 1}, {min(batch, 1), min(queries, 1)});
    Value counted = positionsFrom(
        node, node.emit().reshape(node.emit().reduce(Reduction::Sum, first, {0, 1}), {}), queries);
    return node.map(Select,
                    {node.map(Equal, {node.scalar(total), node.scalar(queries)}), counted, places});
  }

  /// How many positions a sliding cache has dropped once it has seen `count`. Whenever it is full,
  /// it drops all that the next query does not need.
  Value evicted(Value count) {
    Dim step = capacity - window + 1;
    Value excess = node.map(Max, {node.map(Sub, {count, node.scalar(capacity)}), 0});
    Value times =
        node.map(Div, {node.map(Add, {excess, node.scalar(step - 1)}), node.scalar(step)});
    return node.map(Mul, {times, node.scalar(step)});
  }

  /// Sets the present keys or values, and returns those that the queries attend to.
  Value remember(char letter, Value past, Value current) {
    CacheEncoding encoding(node, letter, dtype, shapeOf(current));
    current = encoding.encode(current);
    if (isPadded)
      current = firstPositions(node, current, unpadded);
    past = past ? conformPast(node, past, current) : sliceAxis(node, current, 2, 0, 0);
    Value present, attended;
    if (isSliding) {
      // The first queries may need what the last ones push out.
      Dim staged = capacity + newKeys;
      attended =
          node.emit().updateSlice(past, current, node.map(Sub, {kept, evicted(kept)}), 2, staged);
      Value rows = node.map(Add, {node.emit().iota({capacity, 1}, 0),
                                  node.map(Sub, {evicted(lengths), evicted(kept)})});
      Shape shape(shapeOf(attended));
      shape[2] = capacity;
      present = node.emit().gather(attended, node.map(Min, {rows, node.scalar(staged - 1)}),
                                   {0, 1, -1, 3}, shape);
    } else {
      // A cache with room to spare keeps its size. Padding may reach past its end.
      Dim length = node.assumptions().greatest(total, capacity);
      present = node.emit().updateSlice(past, current, kept, 2, length + (isPadded ? newKeys : 0));
      present = sliceAxis(node, present, 2, 0, length);
      attended = sliceAxis(node, present, 2, 0, total);
    }
    if (size_t output = letter == 'k' ? 1 : 2; node.wantsOutput(output))
      node.setOutput(output, present);
    attended = encoding.decode(attended);
    // In the caller's own buffer, a shorter sequence may be followed by anything, NaNs included.
    return isSliding ? attended : firstPositions(node, attended, lengths);
  }

  /// Whether each query sees the key at each of these positions.
  Value visible(Value keys) {
    Value isVisible = node.map(Less, {keys, lengths});
    if (isCausal)
      isVisible = node.map(And, {isVisible, node.map(LessEqual, {keys, positions})});
    if (window < 0)
      return isVisible;
    return node.map(
        And, {isVisible, node.map(Less, {node.map(Sub, {positions, keys}), node.scalar(window)})});
  }

  Value readBias(Value keys) {
    Value bias = node.optionalInput(10);
    if (!bias)
      return bias;
    bias = conformScoreBias(node, bias, {batch, shapeOf(attention.query)[1], queries, total});
    if (!isSliding)
      return bias;
    Shape shape(shapeOf(bias));
    shape[0] = batch;
    bias = node.emit().broadcast(bias, shape);
    shape[3] = shapeOf(keys).back();
    return node.emit().gather(bias, node.map(Min, {keys, node.scalar(total - 1)}), {0, 1, 2, -1},
                              shape);
  }

  Value readSink() {
    Dim heads = shapeOf(attention.query)[1];
    if (Value sink = node.optionalInput(11))
      return node.conform(sink, heads, "'head_sink' needs one element for each head");
    return isOn(node, "smooth_softmax") ? filled(node, widened(dtype), heads, 0) : nullptr;
  }

  void setScores(const AttentionStages &stages, Value isVisible) {
    int64_t kind = node.intAttr("qk_output");
    check(kind >= 0 && kind <= 2, "'qk_output' must be 0, 1 or 2, not {0}", kind);
    if (!node.wantsOutput(3))
      return;
    check(kind != 0 && !isSliding,
          "'output_qk' needs 'qk_output', and a cache that does not slide");
    Value scores = ungrouped(node, attention, stages.scores[kind + 1]);
    node.setOutput(3, node.emit().cast(node.map(Select, {isVisible, scores, 0}), dtype));
  }

  Node &node;
  DType dtype;
  Value pastKey = node.optionalInput(3), pastValue = node.optionalInput(4);
  int64_t window = node.intAttr("local_window_size", -1);
  bool isCausal = node.flagAttr("causal", true), isSliding = isOn(node, "sliding_window_cache");
  /// Whether 'query_seqlens' tells how many queries are not padding.
  bool isPadded = node.optionalInput(16) != nullptr;
  Attention attention;
  Dim batch, queries, newKeys, total, capacity = 0;
  /// For each sequence: its tokens after this step, the real ones among its queries, and the keys
  /// that come before its new ones.
  Value lengths, unpadded, kept;
  /// The position of each query in its sequence.
  Value positions;
};

} // namespace

static Value importGroupQueryAttention(Node &node) { return GroupQuery(node).import(); }

OpFamily groupQueryOps() {
  return {{"com.microsoft.GroupQueryAttention", importGroupQueryAttention}};
}

} // namespace glassine::microsoft
