#include "import/ops/microsoft/Cache.h"

#include "import/ops/layers/Quantization.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

Value conformPast(Node &node, Value past, Value current) {
  check(dtypeOf(past) == dtypeOf(current), "the past must be {0}, not {1}",
        nameOf(dtypeOf(current)), nameOf(dtypeOf(past)));
  Shape expected(shapeOf(current));
  expected[2] = shapeOf(past)[2];
  return node.conform(past, expected,
                      "the past differs from the new keys in batch, heads or head size");
}

Value firstPositions(Node &node, Value heads, Value count) {
  Value isKept = node.map(Less, {node.emit().iota({shapeOf(heads)[2], 1}, 0), count});
  return node.map(Select, {isKept, heads, node.emit().scalar(dtypeOf(heads), 0)});
}

/// Four bits hold a number from -8 to 7, plus this.
constexpr double fourBitZero = 8;

CacheEncoding::CacheEncoding(Node &node, char letter, DType floatType, ArrayRef<Dim> shape)
    : node(node), floatType(floatType), bits(node.intAttr("kv_cache_bit_width")) {
  StringRef kind =
      node.choiceAttr(format("{0}_quant_type", letter), {"NONE", "PER_TENSOR", "PER_CHANNEL"});
  if (kind == "NONE") {
    check(bits == 0, "'kv_cache_bit_width' is {0}, but '{1}_quant_type' is NONE", bits, letter);
    return;
  }
  check(bits == 4 || bits == 8, "'kv_cache_bit_width' must be 4 or 8, not {0}", bits);
  scale = node.optionalInput(letter == 'k' ? 12 : 13);
  check(scale != nullptr, "a quantised cache needs '{0}_scale'", letter);
  Shape wanted = kind == "PER_CHANNEL" ? Shape{shape[1], 1, shape[3]} : Shape{};
  node.assumptions().require(
      isEqual(product(shapeOf(scale)), product(wanted)),
      format("'{0}_scale' does not have the size that {1} needs", letter, kind));
  scale = node.emit().reshape(scale, wanted);
}

Value CacheEncoding::encode(Value x) const {
  if (!scale)
    return node.emit().cast(x, floatType);
  if (bits == 8)
    return quantize(node, x, scale, nullptr, DType::I8);
  Value numbers = quantize(node, x, scale, node.emit().scalar(DType::U8, fourBitZero), DType::U8);
  Shape pairs(shapeOf(x));
  pairs.back() = node.quotient(pairs.back(), 2, "a cache of 4 bits needs an even head size");
  pairs.push_back(2);
  numbers = node.emit().reshape(node.map(Min, {numbers, 15}), pairs);
  return node.map(
      Add, {pickAlong(node, numbers, 4, 0), node.map(Mul, {pickAlong(node, numbers, 4, 1), 16})});
}

Value CacheEncoding::decode(Value stored) const {
  if (scale && bits == 8)
    stored = dequantize(node, {stored, scale, nullptr});
  else if (scale)
    stored = dequantize(node, {unpackBytes(node, stored, 4, 2 * shapeOf(stored)[3]), scale,
                               node.emit().scalar(DType::U8, fourBitZero)});
  return node.emit().cast(stored, widened(floatType));
}

} // namespace glassine::microsoft
