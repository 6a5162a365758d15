#include "import/ops/Casts.h"

#include "import/ops/Ops.h"
#include "import/ops/text/Strings.h"

namespace glassine {

using enum ScalarFn;

/// `x` as a float type that does not round it, so that the cast to come is the only rounding.
static Value asExactFloat(Node &node, Value x) {
  bool fits = dtypeOf(x) == DType::F32 || byteWidth(dtypeOf(x)) <= 2;
  return node.emit().cast(x, fits ? DType::F32 : DType::F64);
}

static Value clamp(Node &node, Value x, double low, double high) {
  return node.map(Min, {node.map(Max, {x, low}), high});
}

/// Casts to a type that holds only powers of two. ONNX leaves negative numbers open, and its
/// reference drops their sign.
static Value castToScale(Node &node, Value x, DType dtype) {
  StringRef mode = node.choiceAttr("round_mode", {"up", "down", "nearest"});
  FloatFormat format = formatOf(dtype).value();
  x = node.map(Abs, {asExactFloat(node, x)});
  Value inRange = clamp(node, x, format.valueOf(0), format.largest());
  Value power = node.emit().cast(node.emit().cast(inRange, dtype), dtypeOf(x));
  if (mode == "up")
    power = node.map(Select, {node.map(Less, {power, inRange}), node.map(Mul, {power, 2}), power});
  if (mode == "down")
    power =
        node.map(Select, {node.map(Less, {inRange, power}), node.map(Mul, {power, 0.5}), power});
  if (!node.flagAttr("saturate", true))
    power = node.map(Select, {node.map(Equal, {x, inRange}), power, NAN});
  return node.emit().cast(power, dtype);
}

Value castToSmallFloat(Node &node, Value x, DType dtype) {
  using Specials = FloatFormat::Specials;
  FloatFormat format = formatOf(dtype).value();
  if (format.isScale())
    return castToScale(node, x, dtype);
  // With nothing to overflow to, a plain cast saturates.
  if (!node.flagAttr("saturate", true) || format.specials == Specials::None)
    return node.emit().cast(x, dtype);
  x = asExactFloat(node, x);
  Value finite = clamp(node, x, -format.largest(), format.largest());
  if (format.specials == Specials::NegativeZeroIsNaN && node.opset() < 24)
    finite = node.map(Select, {node.map(Equal, {node.map(Abs, {x}), INFINITY}), NAN, finite});
  return node.emit().cast(finite, dtype);
}

static Value castTo(Node &node, DType dtype) {
  Value x = node.input(0);
  if (dtypeOf(x) == dtype)
    return x;
  bool isSmallFloat = isFloat(dtype) && byteWidth(dtype) == 1;
  if (dtypeOf(x) == DType::String || dtype == DType::String)
    x = castStrings(node, x, isSmallFloat ? DType::F64 : dtype);
  return isSmallFloat ? castToSmallFloat(node, x, dtype) : node.emit().cast(x, dtype);
}

static Value importCast(Node &node) { return castTo(node, node.dtypeAttr("to")); }

static Value importCastLike(Node &node) { return castTo(node, dtypeOf(node.input(1))); }

static Value importBitCast(Node &node) {
  DType from = dtypeOf(node.input(0)), to = node.dtypeAttr("to");
  check(to != DType::String && bitWidth(from) == bitWidth(to),
        "{0} does not have as many bits as {1}", nameOf(to), nameOf(from));
  return node.emit().bitCast(node.input(0), to);
}

OpFamily castOps() {
  return {{"BitCast", importBitCast}, {"Cast", importCast}, {"CastLike", importCastLike}};
}

} // namespace glassine
