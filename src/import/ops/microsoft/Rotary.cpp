#include "import/ops/microsoft/Rotary.h"

#include "import/ops/layers/Heads.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

Rotation readRotation(Node &node, Value positions, size_t first, bool isInterleaved) {
  Value cos = node.optionalInput(first), sin = node.optionalInput(first + 1);
  check(cos && sin && rankOf(cos) == 2, "it needs the matrices 'cos_cache' and 'sin_cache'");
  sin = node.conform(sin, shapeOf(cos), "'cos_cache' and 'sin_cache' differ in shape");
  node.assumptions().require(isAtMost(1, shapeOf(cos)[1]), "'cos_cache' has no columns");
  requireWithin(node, positions, 0, shapeOf(cos)[0] - 1,
                "a position is negative, or beyond the rows of 'cos_cache'");
  positions = node.emit().reshape(positions, {shapeOf(positions)[0], 1, shapeOf(positions)[1]});
  return {pick(node, cos, positions), pick(node, sin, positions), isInterleaved};
}

Value rotate(Node &node, Value x, const Rotation &rotation) {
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
  Value cos = sliceAxis(node, rotation.cos, 2, 0, half[2]),
        sin = sliceAxis(node, rotation.sin, 2, 0, half[2]);
  auto turn = [&](ScalarFn fn, Value own, Value other) {
    Value turned = node.map(fn, {node.map(Mul, {own, cos}), node.map(Mul, {other, sin})});
    return withTrailingAxes(node, turned, rotation.isInterleaved);
  };
  Value turned =
      node.emit().concat({turn(Sub, a, b), turn(Add, b, a)}, rotation.isInterleaved ? 4 : 3);
  turned = node.emit().reshape(turned, whole);
  return rest == 0 ? turned
                   : node.emit().concat({turned, sliceAxis(node, x, 3, 2 * pairs, rest)}, 3);
}

Value positionsFrom(Node &node, Value first, const Dim &count) {
  return node.map(Add, {node.emit().iota({1, count}, 1), first});
}

/// No kernel of ONNX Runtime's lets 'scale' or 'is_packed_batching' change the result.
static Value importRotaryEmbedding(Node &node) {
  Value x = node.input(0), positions = node.input(1);
  check(rankOf(node.input(2)) == 2, "'cos_cache' must be a matrix");
  Dim turned = 2 * shapeOf(node.input(2))[1];
  int64_t declared = node.intAttr("rotary_embedding_dim");
  check(node.intAttr("num_heads") >= 0, "'num_heads' cannot be negative");
  if (rankOf(x) == 3) {
    node.assumptions().require(isAtMost(1, turned), "'cos_cache' has no columns");
    x = splitHeads(
        node, x,
        declared != 0 || node.intAttr("num_heads") != 0
            ? headsAttr(node, "num_heads")
            : node.quotient(shapeOf(x)[2], turned, "'cos_cache' does not fit the hidden size"));
  }
  check(rankOf(x) == 4, "the input must have 3 or 4 axes");
  node.assumptions().require(isEqual(turned, declared != 0 ? declared : shapeOf(x)[3]),
                             "'cos_cache' needs a column for each pair of elements in "
                             "'rotary_embedding_dim', or in a head if that is 0");

  Dim batch = shapeOf(x)[0], length = shapeOf(x)[2];
  constexpr StringRef reason = "'position_ids' must be [batch, sequence], or have one element";
  positions =
      rankOf(positions) < 2
          ? positionsFrom(node, node.scalarInput(1, "'position_ids', unless a matrix,"), length)
          : node.conform(positions, {batch, length}, reason);
  x = rotate(node, x, readRotation(node, positions, 2, isOn(node, "interleaved")));
  return rankOf(node.input(0)) == 3 ? mergeHeads(node, x) : x;
}

OpFamily rotaryOps() {
  return {{"com.microsoft.RotaryEmbedding", inFloat32<importRotaryEmbedding>}};
}

} // namespace glassine::microsoft
