// Attention, QAttention and MultiHeadAttention, which share their masks and their cache.

#include "import/ops/Heads.h"
#include "import/ops/Quantization.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

/// Which keys a padding mask lets each query see, ready to broadcast to the scores.
static Value unpaddedKeys(Node &node, Value mask, const Dim &batch, const Dim &keys) {
  ArrayRef<Dim> shape = shapeOf(mask);
  check(!shape.empty() && shape.size() <= 3, "a mask of rank {0} is not supported", shape.size());
  if (shape.size() > 1)
    return node.map(Less,
                    {0.0, node.emit().reshape(mask, {shape[0], 1, shape.size() == 3 ? shape[1] : 1,
                                                     shape.back()})});

  // A vector has the end of each sequence, and then perhaps each start.
  constexpr StringRef reason = "a mask of rank 1 needs one or two elements for each sequence";
  bool hasStarts = !node.assumptions().decide(isEqual(shape[0], batch), /*likely=*/true, reason);
  mask = node.conform(node.emit().cast(mask, DType::I64), hasStarts ? 2 * batch : batch, reason);
  auto bounds = [&](const Dim &first) {
    return withTrailingAxes(node, sliceAxis(node, mask, 0, first, batch), 3);
  };
  Value positions = node.emit().iota(keys, 0), isInside = node.map(Less, {positions, bounds(0)});
  return hasStarts ? node.map(And, {isInside, node.map(LessEqual, {bounds(batch), positions})})
                   : isInside;
}

/// Attends under a padding mask, which may be null, and the node's attributes. The first `past`
/// keys come before the first query.
static Value attendMasked(Node &node, Attention attention, Value mask, const Dim &past) {
  DType dtype = dtypeOf(attention.query);
  Dim queries = shapeOf(attention.query)[2], keys = shapeOf(attention.key)[2];
  if (mask) {
    Value padding = node.map(Select, {unpaddedKeys(node, mask, shapeOf(attention.query)[0], keys),
                                      node.emit().scalar(dtype, 0),
                                      node.floatAttr("mask_filter_value", -10000)});
    attention.bias = attention.bias ? node.map(Add, {attention.bias, padding}) : padding;
  }
  if (node.flagAttr("unidirectional")) {
    Value positions = node.map(Add, {node.emit().iota({queries, 1}, 0), node.scalar(past)});
    // A lone query sees all the keys, even those of another sequence.
    Value isVisible = node.map(Or, {node.map(LessEqual, {node.emit().iota(keys, 0), positions}),
                                    node.map(Equal, {node.scalar(queries), 1})});
    attention.bias = hideKeys(node, attention.bias, isVisible, dtype);
  }
  return attend(node, attention);
}

static Value afterPast(Node &node, Value past, Value current) {
  check(rankOf(past) == 4, "the past does not have the axes [batch, heads, positions, size]");
  return concatenate(node, {past, current}, 2);
}

//===--- With the projection ----------------------------------------------------------------===//

/// `projected` has the queries, keys and values side by side. The outputs get `dtype`.
static Value attendProjected(Node &node, Value projected, Value mask, Value past, Value bias,
                             DType dtype) {
  refuseFlag(node, "do_rotary");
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
  return node.emit().cast(attendMasked(node, attention, mask, past ? shapeOf(past)[3] : 0), dtype);
}

static Value importAttention(Node &node) {
  refuseInput(node, 6, "past_sequence_length");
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

static Value importMultiHeadAttention(Node &node) {
  refuseInput(node, 8, "past_sequence_length");
  refuseInput(node, 9, "cache_indirection");
  DType dtype = dtypeOf(node.input(0));
  node.widenInputs();
  Attention attention = readHeads(node);
  attention.bias = node.optionalInput(5);
  Value pastKey = node.optionalInput(6), pastValue = node.optionalInput(7);
  check(!pastKey == !pastValue, "it needs both 'past_key' and 'past_value', or neither");
  if (pastKey) {
    attention.key = afterPast(node, pastKey, attention.key);
    attention.value = afterPast(node, pastValue, attention.value);
  }
  for (auto [index, present] : {std::pair(1, attention.key), std::pair(2, attention.value)})
    if (node.wantsOutput(index))
      node.setOutput(index, node.emit().cast(present, dtype));
  return node.emit().cast(
      attendMasked(node, attention, node.optionalInput(4), pastKey ? shapeOf(pastKey)[2] : 0),
      dtype);
}

OpFamily attentionOps() {
  return {
      {"com.microsoft.Attention", importAttention},
      {"com.microsoft.MultiHeadAttention", importMultiHeadAttention},
      {"com.microsoft.QAttention", importQAttention},
  };
}

} // namespace glassine::microsoft
