// ONNX's own Attention. Its definition in libonnx copies the keys for each head that shares them.

#include "import/ops/Ops.h"
#include "import/ops/layers/Heads.h"

namespace glassine {

using enum ScalarFn;

/// An operand as [batch, heads, positions, size], from that shape or from [batch, positions, heads
/// * size].
static Value headsOf(Node &node, size_t index, StringRef count) {
  Value x = node.input(index);
  check(rankOf(x) == rankOf(node.input(0)), "Q, K and V differ in rank");
  return rankOf(x) == 4 ? x : splitHeads(node, x, headsAttr(node, count));
}

/// How many keys a query sees on one side of its own position. Absent if it sees all.
static std::optional<int64_t> windowAttr(Node &node, StringRef name) {
  int64_t size = node.intAttr(name, -1);
  check(size >= -1, "'{0}' cannot be {1}", name, size);
  return size == -1 ? std::nullopt : std::optional(size);
}

/// What is added to the scores. Null if that is nothing.
static Value biasOf(Node &node, const Attention &attention) {
  DType dtype = dtypeOf(attention.query);
  Dim queries = shapeOf(attention.query)[2], keys = shapeOf(attention.key)[2];
  Value bias = node.optionalInput(3), zero = node.emit().scalar(dtype, 0),
        hidden = node.emit().scalar(dtype, -INFINITY);
  if (bias) {
    bias = dtypeOf(bias) == DType::Bool ? node.map(Select, {bias, zero, hidden})
                                        : node.emit().cast(bias, dtype);
    // From opset 24 on, a mask that is too short hides the other keys.
    if (node.opset() >= 24 && rankOf(bias) > 0 &&
        !node.assumptions().presume(isEqual(shapeOf(bias).back(), keys),
                                    "compiled for a mask of all keys")) {
      node.assumptions().require(isAtMost(shapeOf(bias).back(), keys),
                                 "the mask is longer than the keys");
      Shape before(rankOf(bias), Dim(0)), after = before;
      after.back() = keys - shapeOf(bias).back();
      bias = node.emit().pad(bias, hidden, before, after);
    }
  }
  auto showOnly = [&](Value isVisible) {
    bias = node.map(Select, {isVisible, bias ? bias : zero, hidden});
  };
  Value key = node.emit().iota(keys, 0);
  // The queries follow the past, or else are the last of each batch's valid keys.
  Value past = node.optionalInput(4), first = node.scalar(past ? shapeOf(past)[2] : 0);
  if (Value lengths = node.optionalInput(6)) {
    lengths = node.conform(lengths, shapeOf(attention.query)[0],
                           "'nonpad_kv_seqlen' needs one element for each batch");
    lengths = withTrailingAxes(node, lengths, 3);
    showOnly(node.map(Less, {key, lengths}));
    if (!past)
      first = node.map(Sub, {lengths, node.scalar(queries)});
  }
  Value query = node.map(Add, {node.emit().iota({queries, 1}, 0), first});
  if (node.flagAttr("is_causal"))
    showOnly(node.map(LessEqual, {key, query}));
  if (std::optional<int64_t> size = windowAttr(node, "left_window_size"))
    showOnly(node.map(LessEqual, {node.map(Sub, {query, key}), node.scalar(*size)}));
  if (std::optional<int64_t> size = windowAttr(node, "right_window_size"))
    showOnly(node.map(LessEqual, {node.map(Sub, {key, query}), node.scalar(*size)}));
  return bias;
}

static Value importAttention(Node &node) {
  check(rankOf(node.input(0)) == 3 || rankOf(node.input(0)) == 4, "Q must have rank 3 or 4");
  check(!node.optionalInput(4) == !node.optionalInput(5),
        "it needs both past_key and past_value, or neither");
  DType dtype = dtypeOf(node.input(0)), wide = widened(dtype);
  if (node.intAttr("softmax_precision") == static_cast<int64_t>(DType::F64))
    wide = DType::F64;
  auto withPast = [&](size_t index) {
    Value all = headsOf(node, index, "kv_num_heads");
    if (Value past = node.optionalInput(index + 3))
      all = concatenate(node, {past, all}, 2);
    if (node.wantsOutput(index))
      node.setOutput(index, all);
    return node.emit().cast(all, wide);
  };
  Attention attention{.query = node.emit().cast(headsOf(node, 0, "q_num_heads"), wide),
                      .key = withPast(1),
                      .value = withPast(2),
                      .softcap = node.floatAttr("softcap")};
  attention.bias = biasOf(node, attention);

  AttentionStages stages = attendByHead(node, attention);
  // A query that sees no key gets zeros.
  auto unlessBlind = [&](Value x) {
    if (!node.optionalInput(3) && !node.optionalInput(6) && !windowAttr(node, "left_window_size"))
      return x;
    Value highest = node.emit().reduce(Reduction::Max, stages.bias, rankOf(stages.bias) - 1);
    return node.map(Select, {node.map(Equal, {highest, -INFINITY}), 0.0, x});
  };
  if (node.wantsOutput(3)) {
    int64_t mode = node.intAttr("qk_matmul_output_mode");
    check(mode >= 0 && mode <= 3, "'qk_matmul_output_mode' cannot be {0}", mode);
    Shape shape(shapeOf(attention.query));
    shape.back() = shapeOf(attention.key)[2];
    Value scores = mode == 3 ? unlessBlind(stages.scores[mode]) : stages.scores[mode];
    node.setOutput(3, node.emit().cast(node.emit().reshape(scores, shape), dtype));
  }
  Value result = unlessBlind(stages.result);
  Shape shape(shapeOf(attention.query));
  shape.back() = shapeOf(result).back();
  result = node.emit().reshape(node.emit().cast(result, dtype), shape);
  return rankOf(node.input(0)) == 3 ? mergeHeads(node, result) : result;
}

OpFamily attentionOps() { return {{"Attention", importAttention}}; }

} // namespace glassine
