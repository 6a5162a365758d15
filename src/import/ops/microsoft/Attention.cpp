// Attention, QAttention and MultiHeadAttention, which share their masks and their cache.

#include "import/ops/layers/Heads.h"
#include "import/ops/layers/Quantization.h"
#include "import/ops/microsoft/Cache.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

Value conformScoreBias(Node &node, Value bias, Shape scores) {
  constexpr StringRef reason = "'attention_bias' must be [batch or 1, heads or 1, queries, keys]";
  check(rankOf(bias) == 4, reason.data());
  for (size_t axis : {0, 1})
    if (const Dim &dim = shapeOf(bias)[axis];
        dim != scores[axis] && node.assumptions().decide(isEqual(dim, 1), /*likely=*/false, reason))
      scores[axis] = 1;
  return node.conform(bias, scores, reason);
}

/// Which keys a padding mask lets each query see, ready to broadcast to the scores.
static Value unpaddedKeys(Node &node, Value mask, const Dim &batch, const Dim &queries,
                          const Dim &keys) {
  ArrayRef<Dim> shape = shapeOf(mask);
  check(!shape.empty() && shape.size() <= 3, "a mask of rank {0} is not supported", shape.size());
  if (shape.size() > 1) {
    mask = node.conform(mask, shape.size() == 3 ? Shape{batch, queries, keys} : Shape{batch, keys},
                        "the mask must be [batch, keys] or [batch, queries, keys]");
    return node.map(
        Less, {0.0, node.emit().reshape(mask, {batch, 1, shape.size() == 3 ? queries : 1, keys})});
  }

  // A vector has the end of each sequence. Then come their starts, or offsets for a GPU's use.
  constexpr StringRef reason =
      "a mask of rank 1 must have batch, 2 * batch or 3 * batch + 2 elements";
  auto has = [&](const Dim &count) {
    return node.assumptions().decide(isEqual(shape[0], count), /*likely=*/true, reason);
  };
  bool isPlain = has(batch), hasStarts = !isPlain && has(2 * batch);
  mask = node.conform(node.emit().cast(mask, DType::I64),
                      isPlain     ? batch
                      : hasStarts ? 2 * batch
                                  : 3 * batch + 2,
                      reason);
  requireWithin(node, mask, 0, INT32_MAX, "a position in the mask is negative");
  auto bounds = [&](const Dim &first) {
    return withTrailingAxes(node, sliceAxis(node, mask, 0, first, batch), 3);
  };
  Value positions = node.emit().iota(keys, 0), isInside = node.map(Less, {positions, bounds(0)});
  return hasStarts ? node.map(And, {isInside, node.map(LessEqual, {bounds(batch), positions})})
                   : isInside;
}

/// Adds to the bias what a padding mask, which may be null, and the node's attributes hide. The
/// first `past` keys come before the first query.
static Attention masked(Node &node, Attention attention, Value mask, const Dim &past) {
  DType dtype = dtypeOf(attention.query);
  ArrayRef<Dim> query = shapeOf(attention.query);
  Dim queries = query[2], keys = shapeOf(attention.key)[2];
  if (attention.bias)
    attention.bias = conformScoreBias(node, attention.bias, {query[0], query[1], queries, keys});
  if (mask) {
    Value padding = node.map(Select, {unpaddedKeys(node, mask, query[0], queries, keys),
                                      node.emit().scalar(dtype, 0),
                                      node.floatAttr("mask_filter_value", -10000)});
    attention.bias = attention.bias ? node.map(Add, {attention.bias, padding}) : padding;
  }
  if (isOn(node, "unidirectional")) {
    Value positions = node.map(Add, {node.emit().iota({queries, 1}, 0), node.scalar(past)});
    // The last query sees all the keys, even where they are another sequence's and outnumber it.
    Value last = node.scalar(past + queries - 1);
    Value isVisible = node.map(Or, {node.map(LessEqual, {node.emit().iota(keys, 0), positions}),
                                    node.map(Equal, {positions, last})});
    attention.bias = hideKeys(node, attention.bias, isVisible, dtype);
  }
  return attention;
}

static Value afterPast(Node &node, Value past, Value current) {
  check(rankOf(past) == 4, "the past does not have the axes [batch, heads, positions, size]");
  return concatenate(node, {past, current}, 2);
}

//===--- With the projection ----------------------------------------------------------------===//

/// `projected` has the queries, keys and values side by side. The outputs get `dtype`.
static Value attendProjected(Node &node, Value projected, Value mask, Value past, Value bias,
                             DType dtype) {
  check(!isOn(node, "do_rotary"), "the attribute 'do_rotary' is not supported, unless it is 0");
  if (past)
    refuseFlag(node, "past_present_share_buffer");
  check(rankOf(projected) == 3, "the input needs 3 axes: batch, sequence and hidden");
  constexpr StringRef reason = "the weights' columns are not those of queries, keys and values";
  Shape sizes = toDims(node.intsAttr("qkv_hidden_sizes"));
  if (sizes.empty())
    sizes.assign(3, node.quotient(shapeOf(projected)[2], 3, reason));
  check(sizes.size() == 3, "'qkv_hidden_sizes' must have 3 values, not {0}", sizes.size());
  projected = node.conformAxis(projected, 2, sizes[0] + sizes[1] + sizes[2], reason);
  auto part = [&](const Dim &start, const Dim &count) {
    return splitHeads(node, sliceAxis(node, projected, 2, start, node.extent(count, reason)),
                      headsAttr(node, "num_heads"));
  };
  Attention attention{part(0, sizes[0]), part(sizes[0], sizes[1]),
                      part(sizes[0] + sizes[1], sizes[2]), bias};
  if (past) {
    check(rankOf(past) == 5, "'past' does not have the axes [2, batch, heads, positions, size]");
    past = node.conformAxis(past, 0, 2, "'past' must hold keys and values");
    attention.key = afterPast(node, pickAlong(node, past, 0, 0), attention.key);
    attention.value = afterPast(node, pickAlong(node, past, 0, 1), attention.value);
  }
  if (node.wantsOutput(1)) {
    Shape one{1};
    llvm::append_range(one, shapeOf(attention.key));
    Value value = node.conform(attention.value, shapeOf(attention.key),
                               "'present' needs keys and values of one size");
    Value present = node.emit().concat(
        {node.emit().reshape(attention.key, one), node.emit().reshape(value, one)}, 0);
    node.setOutput(1, node.emit().cast(present, dtype));
  }
  // One column would shift all of a query's scores alike, which changes nothing.
  if (mask && rankOf(mask) == 2 && shapeOf(mask)[1] != shapeOf(attention.key)[2] &&
      node.assumptions().decide(isEqual(shapeOf(mask)[1], 1), /*likely=*/false,
                                "compiled for one width of the mask"))
    mask = nullptr;
  attention = masked(node, attention, mask, past ? shapeOf(past)[3] : 0);
  return node.emit().cast(attend(node, attention), dtype);
}

static Value importAttention(Node &node) {
  check(rankOf(node.input(1)) == 2, "the weights must be a matrix");
  DType dtype = dtypeOf(node.input(0));
  node.widenInputs();
  Value projected = importAs(node, "MatMul", {node.input(0), node.input(1)});
  return attendProjected(node, addBias(node, projected, node.optionalInput(2)),
                         node.optionalInput(3), node.optionalInput(4), node.optionalInput(5),
                         dtype);
}

static Value importQAttention(Node &node) {
  check(rankOf(node.input(1)) == 2, "the weights must be a matrix");
  DType dtype = dtypeOf(node.input(2));
  node.widenInputs();
  Value projected = quantizedProduct(node, {node.input(0), node.input(3), node.optionalInput(6)},
                                     {node.input(1), node.input(4), node.optionalInput(7)});
  return attendProjected(node, addBias(node, projected, node.input(2)), node.optionalInput(5),
                         node.optionalInput(8), nullptr, dtype);
}

//===--- Without it -------------------------------------------------------------------------===//

/// One of the tensors that are packed as [batch, positions, heads, count, size], with heads merged.
static Value unpack(Node &node, Value packed, int64_t count, int64_t position) {
  check(rankOf(packed) == 5, "an input is left out, but the one before it is not packed in 5 axes");
  ArrayRef<Dim> shape = shapeOf(packed);
  packed = node.conform(packed, {shape[0], shape[1], headsAttr(node, "num_heads"), count, shape[4]},
                        format("a packed input needs 'num_heads' heads of {0} parts", count));
  return node.emit().reshape(pickAlong(node, packed, 3, position),
                             {shape[0], shape[1], shapeOf(packed)[2] * shape[4]});
}

/// The queries, keys and values in heads, with their biases.
static Attention readHeads(Node &node) {
  Value query = node.input(0), key = node.optionalInput(1), value = node.optionalInput(2);
  check(key || !value, "it has 'value' but no 'key'");
  if (!key)
    std::tie(query, key, value) =
        std::tuple{unpack(node, query, 3, 0), unpack(node, query, 3, 1), unpack(node, query, 3, 2)};
  else if (!value)
    std::tie(key, value) = std::tuple{unpack(node, key, 2, 0), unpack(node, key, 2, 1)};

  int64_t heads = headsAttr(node, "num_heads");
  // Keys and values that are already in heads are from an earlier step, and have had their biases.
  bool isCached = rankOf(key) == 4 && rankOf(value) == 4;
  auto inHeads = [&](Value x) {
    return isCached ? node.conformAxis(x, 1, heads, "an input does not have 'num_heads' heads")
                    : splitHeads(node, x, heads);
  };
  Attention attention{splitHeads(node, query, heads), inHeads(key), inHeads(value)};
  Value bias = node.optionalInput(3);
  if (!bias)
    return attention;
  Dim start = 0,
      sizes = shapeOf(attention.query)[3] + shapeOf(attention.key)[3] + shapeOf(attention.value)[3];
  bias = node.conform(bias, heads * sizes, "the bias is not that of queries, keys and values");
  for (Value *x : {&attention.query, &attention.key, &attention.value}) {
    Dim size = shapeOf(*x)[3];
    Value own =
        node.emit().reshape(sliceAxis(node, bias, 0, start, heads * size), {heads, 1, size});
    if (!isCached || x == &attention.query)
      *x = node.map(Add, {*x, own});
    start += heads * size;
  }
  return attention;
}

/// In a beam search, each earlier position of a sequence is held by the beam that
/// 'cache_indirection' names.
static Value followBeams(Node &node, Value cache, Value origins, const Dim &past) {
  constexpr StringRef reason = "'cache_indirection' must be [batch / beams, beams, positions]";
  check(rankOf(origins) == 3, reason.data());
  ArrayRef<Dim> shape = shapeOf(cache);
  Dim searches = shapeOf(origins)[0], beams = shapeOf(origins)[1];
  node.assumptions().require(isEqual(searches * beams, shape[0]), reason);
  node.assumptions().require(isAtMost(shape[2], shapeOf(origins)[2]), reason);
  origins = node.emit().cast(sliceAxis(node, origins, 2, 0, shape[2]), DType::I64);
  origins = node.map(Select, {node.map(Less, {node.emit().iota(shape[2], 0), node.scalar(past)}),
                              origins, node.emit().iota({beams, 1}, 0)});
  requireWithin(node, origins, 0, beams - 1, "'cache_indirection' names a beam that is not there");
  Value first = node.map(Mul, {node.emit().iota({searches, 1, 1}, 0), node.scalar(beams)});
  Value rows = node.emit().reshape(node.map(Add, {first, origins}), {shape[0], 1, shape[2], 1});
  return node.emit().gather(cache, rows, {-1, 1, 2, 3}, shape);
}

static Value importMultiHeadAttention(Node &node) {
  DType dtype = dtypeOf(node.input(0));
  node.widenInputs();
  Attention attention = readHeads(node);
  attention.bias = node.optionalInput(5);
  Value pastKey = node.optionalInput(6), pastValue = node.optionalInput(7);
  check(!pastKey == !pastValue, "it needs both 'past_key' and 'past_value', or neither");
  check(!pastKey || rankOf(pastKey) == 4,
        "the past does not have the axes [batch, heads, positions, size]");
  Dim past = pastKey ? shapeOf(pastKey)[2] : 0, added = shapeOf(attention.key)[2];
  // With this input, the past is a buffer that has room for the new keys.
  Value used = pastKey ? node.scalarInput(8, "'past_sequence_length'") : nullptr;
  Dim capacity = past;
  if (used) {
    node.assumptions().require(isEqual(added, shapeOf(attention.query)[2]),
                               "'past_sequence_length' needs a new key for each query");
    past = node.extent(node.values().read(used).front(), "'past_sequence_length' is negative");
    node.assumptions().require(
        isAtMost(past + added, capacity),
        "the past has no room for the new keys after 'past_sequence_length'");
    pastValue =
        node.conform(pastValue, shapeOf(pastKey), "'past_key' and 'past_value' differ in shape");
  }
  auto remember = [&](size_t output, Value earlier, Value current) {
    Value present = current;
    if (used) {
      Value positions = node.map(Add, {node.emit().iota({added, 1}, 0), node.scalar(past)});
      present = node.emit().scatter(std::nullopt, conformPast(node, earlier, current), current,
                                    positions, {0, 1, -1, 3});
    } else if (earlier) {
      present = afterPast(node, earlier, current);
    }
    if (node.wantsOutput(output))
      node.setOutput(output, node.emit().cast(present, dtype));
    if (!used)
      return present;
    present = sliceAxis(node, present, 2, 0, past + added);
    return node.optionalInput(9) ? followBeams(node, present, node.input(9), past) : present;
  };
  attention.key = remember(1, pastKey, attention.key);
  attention.value = remember(2, pastValue, attention.value);
  AttentionStages stages = attendByHead(node, masked(node, attention, node.optionalInput(4), past));
  if (node.wantsOutput(3))
    node.setOutput(3, node.emit().cast(stages.scores[2], dtype));
  return node.emit().cast(mergeHeads(node, stages.result), dtype);
}

OpFamily attentionOps() {
  return {
      {"com.microsoft.Attention", importAttention},
      {"com.microsoft.MultiHeadAttention", importMultiHeadAttention},
      {"com.microsoft.QAttention", importQAttention},
  };
}

} // namespace glassine::microsoft
