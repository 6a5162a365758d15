#include "import/ops/Ops.h"
#include "import/ops/text/Strings.h"

namespace glassine {

using enum ScalarFn;

template <ScalarFn Fn>
static Value importMap(Node &node) {
  return node.map(Fn, SmallVector<Operand>(node.inputs().begin(), node.inputs().end()));
}

template <ScalarFn Fn>
static Value importSwapped(Node &node) {
  return node.map(Fn, {node.input(1), node.input(0)});
}

template <ScalarFn Fn>
static Value importVariadic(Node &node) {
  Value result = node.input(0);
  for (Value input : node.inputs().drop_front())
    result = node.map(Fn, {result, input});
  return result;
}

static Value importEqual(Node &node) {
  return dtypeOf(node.input(0)) == DType::String ? equalStrings(node, node.input(0), node.input(1))
                                                 : importMap<Equal>(node);
}

static Value importMean(Node &node) {
  return node.map(Div, {importVariadic<Add>(node), static_cast<double>(node.inputs().size())});
}

static Value importReciprocal(Node &node) { return node.map(Div, {1, node.input(0)}); }

static Value importMod(Node &node) {
  return node.flagAttr("fmod") ? importMap<Rem>(node) : importMap<Mod>(node);
}

static Value importBitShift(Node &node) {
  bool isLeft = node.choiceAttr("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return isLeft ? importMap<ShiftLeft>(node) : importMap<ShiftRight>(node);
}

/// Whether float32 is sure to hold every element exactly.
static bool fitsFloat32(Node &node, Value value) {
  if (isFloat(dtypeOf(value)))
    return dtypeOf(value) != DType::F64;
  constexpr int64_t largestOdd = (1 << 24) - 1;
  std::optional<Shape> elements = node.values().dimsOf(value);
  return elements && llvm::all_of(*elements, [](const Dim &element) {
           return element.range().low >= -largestOdd && element.range().high <= largestOdd;
         });
}

/// The exponent may have another type than the base, which is the result's.
static Value importPow(Node &node) {
  Value base = node.input(0), exponent = node.input(1);
  DType dtype = dtypeOf(base), common = DType::F64;
  if (dtypeOf(exponent) == dtype)
    common = dtype;
  else if (isInteger(dtype) && isInteger(dtypeOf(exponent)))
    common = DType::I64;
  else if (widened(dtype) == DType::F32 && fitsFloat32(node, exponent))
    common = DType::F32;
  return node.emit().cast(
      node.map(Pow, {node.emit().cast(base, common), node.emit().cast(exponent, common)}), dtype);
}

/// The upper bound is applied last, so it wins where the bounds cross.
static Value importClip(Node &node) {
  Value x = node.input(0);
  auto bound = [&](ScalarFn fn, StringRef name, size_t index) {
    if (node.hasAttr(name))
      x = node.map(fn, {x, node.emit().cast(node.emit().scalar(DType::F32, node.floatAttr(name)),
                                            dtypeOf(x))});
    else if (Value limit = node.scalarInput(index, name))
      x = node.map(fn, {x, limit});
  };
  bound(Max, "min", 1);
  bound(Min, "max", 2);
  return x;
}

static Value importIsInf(Node &node) {
  Value x = node.input(0);
  bool negative = node.flagAttr("detect_negative", true);
  bool positive = node.flagAttr("detect_positive", true);
  if (!negative && !positive)
    return filled(node, DType::Bool, shapeOf(x), 0);
  return node.map(Equal,
                  {negative && positive ? node.map(Abs, {x}) : x, positive ? INFINITY : -INFINITY});
}

OpFamily arithmeticOps() {
  return {
      {"Abs", importMap<Abs>},
      {"Acos", importMap<Acos>},
      {"Acosh", importMap<Acosh>},
      {"Add", importMap<Add>},
      {"And", importMap<And>},
      {"Asin", importMap<Asin>},
      {"Asinh", importMap<Asinh>},
      {"Atan", importMap<Atan>},
      {"Atanh", importMap<Atanh>},
      {"BitShift", importBitShift},
      {"BitwiseAnd", importMap<And>},
      {"BitwiseNot", importMap<Not>},
      {"BitwiseOr", importMap<Or>},
      {"BitwiseXor", importMap<Xor>},
      {"Ceil", importMap<Ceil>},
      {"Clip", importClip},
      {"Cos", importMap<Cos>},
      {"Cosh", importMap<Cosh>},
      {"Div", importMap<Div>},
      {"Equal", importEqual},
      {"Erf", importMap<Erf>},
      {"Exp", importMap<Exp>},
      {"Expm1", importMap<Expm1>},
      {"Floor", importMap<Floor>},
      {"Greater", importSwapped<Less>},
      {"GreaterOrEqual", importSwapped<LessEqual>},
      {"IsInf", importIsInf},
      {"IsNaN", importMap<IsNaN>},
      {"Less", importMap<Less>},
      {"LessOrEqual", importMap<LessEqual>},
      {"Log", importMap<Log>},
      {"Log1p", importMap<Log1p>},
      {"Max", importVariadic<Max>},
      {"Mean", inFloat32<importMean>},
      {"Min", importVariadic<Min>},
      {"Mod", importMod},
      {"Mul", importMap<Mul>},
      {"Neg", importMap<Neg>},
      {"Not", importMap<Not>},
      {"Or", importMap<Or>},
      {"Pow", importPow},
      {"Reciprocal", importReciprocal},
      {"Round", importMap<Round>},
      {"Sigmoid", importMap<Sigmoid>},
      {"Sign", importMap<Sign>},
      {"Sin", importMap<Sin>},
      {"Sinh", importMap<Sinh>},
      {"Sqrt", importMap<Sqrt>},
      {"Sub", importMap<Sub>},
      {"Sum", inFloat32<importVariadic<Add>>},
      {"Tan", importMap<Tan>},
      {"Tanh", importMap<Tanh>},
      {"Where", importMap<Select>},
      {"Xor", importMap<Xor>},
  };
}

} // namespace glassine
