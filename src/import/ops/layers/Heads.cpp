#include "import/ops/layers/Heads.h"

#include "import/ops/Ops.h"

#include <cfloat>

namespace glassine {

using enum ScalarFn;

int64_t headsAttr(Node &node, StringRef name) {
  check(node.intAttr(name) > 0, "'{0}' must be positive, not {1}", name, node.intAttr(name));
  return node.intAttr(name);
}

Value splitHeads(Node &node, Value x, const Dim &heads) {
  ArrayRef<Dim> shape = shapeOf(x);
  check(shape.size() == 3, "an input has {0} axes, but needs 3: batch, sequence and hidden",
        shape.size());
  Dim size = node.quotient(shape[2], heads, "the heads do not divide the hidden size");
  return node.emit().transpose(node.emit().reshape(x, {shape[0], shape[1], heads, size}),
                               {0, 2, 1, 3});
}

Value mergeHeads(Node &node, Value x) {
  ArrayRef<Dim> shape = shapeOf(x);
  return node.emit().reshape(node.emit().transpose(x, {0, 2, 1, 3}),
                             {shape[0], shape[2], shape[1] * shape[3]});
}

/// Splits the heads' axis of `x` into `groups` and their members, unless it is a broadcast. With
/// one member each, there is no need to.
static Value inGroups(Node &node, Value x, const Dim &groups, const Dim &members) {
  Shape shape(shapeOf(x));
  if (members == 1)
    return x;
  Dim count = shape[1] == groups || shape[1] == 1 ? 1 : members;
  shape[1] = shape[1] == 1 ? 1 : groups;
  shape.insert(shape.begin() + 2, count);
  return node.emit().reshape(x, shape);
}

/// The bias with the axes of `scores`, each of which it has in full or as 1.
static Value conformBias(Node &node, Value bias, ArrayRef<Dim> scores) {
  constexpr StringRef reason =
      "the mask or bias does not broadcast to [batch, heads, queries, keys]";
  check(rankOf(bias) <= 4, reason.data());
  Shape shape = broadcastShapes(shapeOf(bias), Shape(4, Dim(1)));
  for (auto [dim, wanted] : llvm::zip(shape, scores)) {
    if (dim != wanted && node.assumptions().decide(isEqual(dim, 1), /*likely=*/false, reason)) {
      dim = 1;
    } else {
      node.assumptions().require(isEqual(dim, wanted), reason);
      dim = wanted;
    }
  }
  return node.emit().reshape(bias, shape);
}

static Value scaleScores(Node &node, Value scores, const Dim &headSize) {
  if (float scale = node.floatAttr("scale"); scale != 0)
    return node.map(Mul, {scores, scale});
  Value size = node.emit().cast(node.scalar(headSize), dtypeOf(scores));
  return node.map(Mul, {scores, node.map(Div, {1, node.map(Sqrt, {size})})});
}

static Value softmaxWithSink(Node &node, Value scores, Value sink) {
  int64_t last = rankOf(scores) - 1;
  Shape column(shapeOf(scores));
  column.back() = 1;
  Value all = node.emit().concat({scores, node.emit().broadcast(sink, column)}, last);
  return sliceAxis(node, node.emit().softmax(all, last), last, 0, shapeOf(scores).back());
}

AttentionStages attendByHead(Node &node, const Attention &attention) {
  ArrayRef<Dim> query = shapeOf(attention.query);
  Dim groups = shapeOf(attention.key)[1], keys = shapeOf(attention.key)[2];
  Dim members = node.quotient(query[1], groups, "the keys' heads do not divide the queries'");
  Dim valueSize = shapeOf(attention.value)[3];
  Value key = node.conform(attention.key, {query[0], groups, keys, query[3]},
                           "the keys differ from the queries in batch or head size");
  Value value = node.conform(attention.value, {query[0], groups, keys, valueSize},
                             "the values differ from the keys in batch, heads or length");
  auto grouped = [&](Value x) { return inGroups(node, x, groups, members); };

  Value scores = node.emit().matMul(grouped(attention.query),
                                    grouped(node.emit().transpose(key, {0, 1, 3, 2})));
  AttentionStages stages;
  stages.scores[0] = scores = scaleScores(node, scores, query[3]);
  if (float cap = attention.softcap; cap != 0)
    scores = node.map(Mul, {node.map(Tanh, {node.map(Div, {scores, cap})}), cap});
  stages.scores[1] = scores;
  if (attention.bias) {
    stages.bias = grouped(conformBias(node, attention.bias, {query[0], query[1], query[2], keys}));
    scores = node.map(Add, {scores, stages.bias});
  }
  stages.scores[2] = scores;
  stages.scores[3] =
      attention.sink
          ? softmaxWithSink(node, scores,
                            grouped(node.emit().reshape(attention.sink, {1, query[1], 1, 1})))
          : node.emit().softmax(scores, rankOf(scores) - 1);
  stages.result = node.emit().matMul(stages.scores[3], grouped(value));
  return stages;
}

Value ungrouped(Node &node, const Attention &attention, Value stage) {
  Shape shape(shapeOf(attention.query));
  shape.back() = shapeOf(stage).back();
  return node.emit().reshape(stage, shape);
}

Value attend(Node &node, const Attention &attention) {
  return mergeHeads(node, ungrouped(node, attention, attendByHead(node, attention).result));
}

Value hideKeys(Node &node, Value bias, Value isVisible, DType dtype) {
  return node.map(Select, {isVisible, bias ? bias : node.emit().scalar(dtype, 0), -FLT_MAX});
}

} // namespace glassine
