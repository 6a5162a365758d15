// GroupQueryAttention, and the rotary embedding that it can apply itself.

#include "import/ops/Heads.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

//===--- Rotary embedding -------------------------------------------------------------------===//

namespace {
/// The angles by which pairs of elements turn, each [batch or 1, 1, positions, pairs].
struct Rotation {
  Value cos, sin;
  /// Whether a pair is two neighbours, or else one element from each half.
  bool isInterleaved;
};
} // namespace

/// `positions` is [batch or 1, positions], and the tables are the input `first` and the next.
static Rotation readRotation(Node &node, Value positions, size_t first, bool isInterleaved) {
  Value cos = node.optionalInput(first), sin = node.optionalInput(first + 1);
  check(cos && sin && rankOf(cos) == 2, "it needs the matrices 'cos_cache' and 'sin_cache'");
  sin = node.conform(sin, shapeOf(cos), "'cos_cache' and 'sin_cache' differ in shape");
  positions = node.emit().reshape(positions, {shapeOf(positions)[0], 1, shapeOf(positions)[1]});
  return {pick(node, cos, positions), pick(node, sin, positions), isInterleaved};
}

/// Turns the start of each head, and leaves any rest.
static Value rotate(Node &node, Value x, const Rotation &rotation) {
  Dim pairs = shapeOf(rotation.cos)[3];
  Dim rest = node.extent(shapeOf(x)[3] - 2 * pairs, "'cos_cache' is too wide for the heads");
  Shape half(shapeOf(x)), whole = half;
  half[3] = pairs;
  whole[3] = 2 * pairs;
  int64_t step = rotation.isInterleaved ? 2 : 1;
  auto part = [&](const Dim &start) {
    return node.emit().slice(x, {0, 0, 0, start}, {1, 1, 1, step}, half);
  };
  Value a = part(0), b = part(rotation.isInterleaved ? 1 : pairs);
  auto turn = [&](ScalarFn fn, Value own, Value other) {
    Value turned =
        node.map(fn, {node.map(Mul, {own, rotation.cos}), node.map(Mul, {other, rotation.sin})});
    turned = node.conform(turned, half, "the positions do not fit the input");
    return withTrailingAxes(node, turned, rotation.isInterleaved);
  };
  Value turned =
      node.emit().concat({turn(Sub, a, b), turn(Add, b, a)}, rotation.isInterleaved ? 4 : 3);
  turned = node.emit().reshape(turned, whole);
  return rest == 0 ? turned
                   : node.emit().concat({turned, sliceAxis(node, x, 3, 2 * pairs, rest)}, 3);
}

/// [1, count], from one element on.
static Value positionsFrom(Node &node, Value first, const Dim &count) {
  return node.map(Add, {node.emit().iota({1, count}, 1), first});
}

static Value importRotaryEmbedding(Node &node) {
  refuseFlag(node, "is_packed_batching");
  check(node.floatAttr("scale", 1) == 1, "the attribute 'scale' is not supported, unless it is 1");
  Value x = node.input(0), positions = node.input(1);
  check(rankOf(node.input(2)) == 2, "'cos_cache' must be a matrix");
  Dim turned = 2 * shapeOf(node.input(2))[1];
  int64_t declared = node.intAttr("rotary_embedding_dim");
  if (declared != 0)
    node.assumptions().require(isEqual(turned, declared),
                               "'cos_cache' does not fit 'rotary_embedding_dim'");
  if (rankOf(x) == 3)
    x = splitHeads(node, x,
                   declared != 0 ? headsAttr(node, "num_heads")
                                 : node.quotient(shapeOf(x)[2], turned,
                                                 "'cos_cache' does not fit the hidden size"));
  check(rankOf(x) == 4, "the input must have 3 or 4 axes");
  if (rankOf(positions) != 2)
    positions = positionsFrom(node, node.scalarInput(1, "'position_ids', unless it is a matrix,"),
                              shapeOf(x)[2]);
  x = rotate(node, x, readRotation(node, positions, 2, node.flagAttr("interleaved")));
  return rankOf(node.input(0)) == 3 ? mergeHeads(node, x) : x;
}

//===--- Attention --------------------------------------------------------------------------===//

static void refuseExtensions(Node &node) {
  constexpr StringRef names[] = {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight",
                                 "query_seqlens"};
  for (auto [index, name] : llvm::enumerate(names))
    refuseInput(node, 12 + index, name);
  refuseFlag(node, "sliding_window_cache");
  refuseFlag(node, "kv_cache_bit_width");
  node.choiceAttr("k_quant_type", {"NONE"});
  node.choiceAttr("v_quant_type", {"NONE"});
}

static Attention readHeads(Node &node) {
  int64_t heads = headsAttr(node, "num_heads"), groups = headsAttr(node, "kv_num_heads");
  Value key = node.optionalInput(1), value = node.optionalInput(2);
  check(!key == !value, "it needs both 'key' and 'value', or neither");
  if (!key) {
    Value packed = splitHeads(node, node.input(0), Dim(groups) * 2 + heads);
    return {sliceAxis(node, packed, 1, 0, heads), sliceAxis(node, packed, 1, heads, groups),
            sliceAxis(node, packed, 1, heads + groups, groups)};
  }
  Value query = splitHeads(node, node.input(0), heads);
  Shape shape(shapeOf(query));
  shape[1] = groups;
  auto likeQuery = [&](Value x) {
    return node.conform(splitHeads(node, x, groups), shape,
                        "'key' or 'value' differs from 'query' in batch, length or head size");
  };
  return {query, likeQuery(key), likeQuery(value)};
}

/// `counts`, by way of a gather that fails the run unless each is from 0 to `most`.
static Value checkedCounts(Node &node, Value counts, const Dim &most) {
  Value indices = node.map(Select, {node.map(Less, {counts, 0}), node.scalar(most + 1), counts});
  return pick(node, node.emit().iota(most + 1, 0), indices);
}

/// A cache of `length` positions: for each sequence, the first `kept` of `past`, then `current`,
/// then zeros, since the rest of `past` may hold anything.
static Value extendCache(Node &node, Value past, Value kept, Value current, const Dim &length) {
  Shape shape(shapeOf(current)), none(4, Dim(0));
  Dim added = std::exchange(shape[2], length);
  Value zero = node.emit().scalar(dtypeOf(current), 0);
  Value offsets = node.map(Sub, {node.emit().iota({length, 1}, 0), kept});
  Value rows = node.map(Min, {node.map(Max, {offsets, 0}), node.scalar(added)});
  Value cache = node.emit().gather(node.emit().pad(current, zero, none, {0, 0, 1, 0}), rows,
                                   {0, 1, -1, 3}, shape);
  if (!past)
    return cache;
  Shape expected = shape;
  expected[2] = shapeOf(past)[2];
  past = node.conform(past, expected,
                      "the past differs from the new keys in batch, heads or head size");
  past = node.emit().pad(past, zero, none, {0, 0, length - expected[2], 0});
  return node.map(Select, {node.map(Less, {offsets, 0}), past, cache});
}

/// Where the rotary embedding places each query. `positions` is the default.
static Value rotaryPositions(Node &node, Value positions, const Dim &total) {
  Shape shape{shapeOf(positions)[0], shapeOf(positions)[2]};
  Value given = node.optionalInput(9);
  if (!given)
    return node.emit().reshape(positions, shape);
  given = node.conform(given, shape, "'position_ids' must be [batch, sequence]");
  // A first prompt counts on from the very first element.
  Value first = node.emit().slice(given, {0, 0}, {1, 1}, {min(shape[0], 1), min(shape[1], 1)});
  Value counted = positionsFrom(
      node, node.emit().reshape(node.emit().reduce(Reduction::Sum, first, {0, 1}), {}), shape[1]);
  return node.map(Select,
                  {node.map(Equal, {node.scalar(total), node.scalar(shape[1])}), counted, given});
}

/// Which of `total` keys each query sees, where each sequence has only `lengths` of them.
static Value visibleKeys(Node &node, Value positions, Value lengths, const Dim &total) {
  Value keys = node.emit().iota(total, 0), isVisible = node.map(Less, {keys, lengths});
  int64_t window = node.intAttr("local_window_size", -1);
  if (!node.flagAttr("causal", true)) {
    check(window < 0, "'local_window_size' is not supported where 'causal' is 0");
    return isVisible;
  }
  isVisible = node.map(And, {isVisible, node.map(LessEqual, {keys, positions})});
  if (window <= 0)
    return isVisible;
  return node.map(
      And, {isVisible, node.map(Less, {node.map(Sub, {positions, keys}), node.scalar(window)})});
}

static Value readSink(Node &node, Value query) {
  Dim heads = shapeOf(query)[1];
  if (Value sink = node.optionalInput(11))
    return node.conform(sink, heads, "'head_sink' needs one element for each head");
  return node.flagAttr("smooth_softmax") ? filled(node, dtypeOf(query), heads, 0) : nullptr;
}

static Value importGroupQueryAttention(Node &node) {
  refuseExtensions(node);
  DType dtype = dtypeOf(node.input(0));
  Value pastKey = node.optionalInput(3), pastValue = node.optionalInput(4);
  check(!pastKey == !pastValue, "it needs both 'past_key' and 'past_value', or neither");
  if (pastKey) {
    check(rankOf(pastKey) == 4, "the past does not have the axes [batch, heads, positions, size]");
    pastValue =
        node.conform(pastValue, shapeOf(pastKey), "'past_key' and 'past_value' differ in shape");
  }
  node.widenInputs();
  Attention attention = readHeads(node);
  Dim batch = shapeOf(attention.query)[0], queries = shapeOf(attention.query)[2];
  Dim capacity = pastKey ? shapeOf(pastKey)[2] : 0;
  Dim total =
      node.extent(node.values().read(node.scalarInput(6, "'total_sequence_length'")).front(),
                  "'total_sequence_length' is negative");
  node.assumptions().require(isAtMost(queries, total),
                             "'total_sequence_length' is less than the new sequence's");

  node.assumptions().require(isEqual(product(shapeOf(node.input(5))), batch),
                             "'seqlens_k' needs one element for each sequence");
  Value last = node.emit().reshape(node.emit().cast(node.input(5), DType::I64), {batch, 1, 1, 1});
  Value lengths = checkedCounts(node, node.map(Add, {last, 1}), total);
  // A first prompt that is padded on the right is shorter than the queries.
  Value kept = checkedCounts(
      node, node.map(Max, {node.map(Sub, {lengths, node.scalar(queries)}), 0}), capacity);
  Value positions = node.map(Add, {node.emit().iota({queries, 1}, 0), kept});
  if (node.flagAttr("do_rotary")) {
    Rotation rotation = readRotation(node, rotaryPositions(node, positions, total), 7,
                                     node.flagAttr("rotary_interleaved"));
    attention.query = rotate(node, attention.query, rotation);
    attention.key = rotate(node, attention.key, rotation);
  }

  // A cache with room to spare keeps its size.
  Dim length = node.assumptions().greatest(total, capacity);
  auto remember = [&](size_t output, Value past, Value current) {
    Value present = extendCache(node, past, kept, node.emit().cast(current, dtype), length);
    if (node.wantsOutput(output))
      node.setOutput(output, present);
    return node.emit().cast(sliceAxis(node, present, 2, 0, total), widened(dtype));
  };
  attention.key = remember(1, pastKey, attention.key);
  attention.value = remember(2, pastValue, attention.value);
  attention.bias = hideKeys(node, node.optionalInput(10),
                            visibleKeys(node, positions, lengths, total), widened(dtype));
  attention.softcap = std::max(node.floatAttr("softcap"), 0.0F);
  attention.sink = readSink(node, attention.query);
  return node.emit().cast(attend(node, attention), dtype);
}

OpFamily groupQueryOps() {
  return {
      {"com.microsoft.GroupQueryAttention", importGroupQueryAttention},
      {"com.microsoft.RotaryEmbedding", inFloat32<importRotaryEmbedding>},
  };
}

} // namespace glassine::microsoft
