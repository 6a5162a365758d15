#include "import/ops/Ops.h"

#include <bit>
#include <cmath>

namespace glassine {

using enum ScalarFn;

/// What the routines take for a new seed in each run.
constexpr int64_t noSeed = -1;

/// A whole number that fits 32 bits is its own seed, as in NumPy. Any other gives its bits.
static int64_t readSeed(Node &node) {
  if (!node.hasAttr("seed"))
    return noSeed;
  float seed = node.floatAttr("seed");
  bool isWhole = seed >= 0 && seed < 0x1p32F && seed == std::floor(seed);
  return isWhole ? static_cast<int64_t>(seed) : std::bit_cast<uint32_t>(seed);
}

static Value draw(Node &node, StringRef routine, int64_t seed, ArrayRef<Dim> shape,
                  ArrayRef<Value> operands = {}) {
  Call call{routine, SmallVector<Value>(operands), {{DType::F64, Shape(shape)}}, {seed}};
  llvm::append_range(call.integers, shape);
  call.isPure = false;
  return node.call(call).front();
}

using Distribution = Value (*)(Node &node, ArrayRef<Dim> shape, DType dtype);

static Value uniform(Node &node, ArrayRef<Dim> shape, DType dtype) {
  Value unit = node.emit().cast(draw(node, "random_uniform", readSeed(node), shape), dtype);
  // Rounding must not reach 1.
  if (dtype == DType::F32)
    unit = node.map(Min, {unit, std::nextafter(1.0F, 0.0F)});
  double low = node.floatAttr("low"), high = node.floatAttr("high", 1);
  return node.map(Add, {node.map(Mul, {unit, high - low}), low});
}

static Value normal(Node &node, ArrayRef<Dim> shape, DType dtype) {
  Value unit = node.emit().cast(draw(node, "random_normal", readSeed(node), shape), dtype);
  return node.map(Add, {node.map(Mul, {unit, node.floatAttr("scale", 1)}), node.floatAttr("mean")});
}

/// Takes the shape and the default type from the operand, if the op has one.
template <Distribution Draw>
static Value importRandom(Node &node) {
  Value like = node.optionalInput(0);
  DType dtype = node.dtypeAttr("dtype", like ? dtypeOf(like) : DType::F32);
  check(isFloat(dtype), "'dtype' must be a float type, not {0}", nameOf(dtype));
  Shape shape = like ? Shape(shapeOf(like)) : toDims(node.intsAttr("shape"));
  if (!like)
    for (const Dim &extent : shape)
      node.extent(extent, "a size is negative");
  return node.emit().cast(Draw(node, shape, widened(dtype)), dtype);
}

static Value importBernoulli(Node &node) {
  Value chance = node.input(0);
  Value isOne = node.map(Less, {draw(node, "random_uniform", readSeed(node), shapeOf(chance)),
                                node.emit().cast(chance, DType::F64)});
  return node.emit().cast(isOne, node.dtypeAttr("dtype", dtypeOf(chance)));
}

static Value importMultinomial(Node &node) {
  Value logits = node.emit().cast(node.input(0), DType::F64);
  check(rankOf(logits) == 2, "the input must be a matrix");
  DType dtype = node.dtypeAttr("dtype", DType::I32);
  check(dtype == DType::I32 || dtype == DType::I64, "'dtype' must be int32 or int64, not {0}",
        nameOf(dtype));
  Dim samples = node.extent(node.intAttr("sample_size", 1), "'sample_size' is negative");
  Call call{"random_choice",
            {node.emit().softmax(logits, {1})},
            {{DType::I64, {shapeOf(logits)[0], samples}}},
            {readSeed(node), samples}};
  call.isPure = false;
  return node.emit().cast(node.call(call).front(), dtype);
}

static bool isKnownZero(Node &node, Value scalar) {
  std::optional<Tensor> known = node.values().constantOf(scalar);
  return known && known->floatAt(0) == 0;
}

static Value importDropout(Node &node) {
  Value x = node.input(0), training = node.scalarInput(2, "'training_mode'");
  Value ratio = training ? node.scalarInput(1, "'ratio'") : Value();
  if (!training || isKnownZero(node, training) || (ratio && isKnownZero(node, ratio))) {
    if (node.wantsOutput(1))
      node.setOutput(1, filled(node, node.opset() >= 10 ? DType::Bool : dtypeOf(x), shapeOf(x), 1));
    return x;
  }
  ratio = ratio ? node.emit().cast(ratio, DType::F64) : node.emit().scalar(DType::F64, 0.5);
  ratio = node.map(Select, {training, ratio, 0});
  auto bits = static_cast<uint64_t>(node.intAttr("seed"));
  int64_t seed = node.hasAttr("seed") ? static_cast<uint32_t>(bits ^ bits >> 32) : noSeed;
  Value isKept =
      node.map(LessEqual, {ratio, draw(node, "random_uniform", seed, shapeOf(x), training)});
  if (node.wantsOutput(1))
    node.setOutput(1, isKept);
  DType wide = widened(dtypeOf(x));
  Value scale = node.emit().cast(node.map(Div, {1, node.map(Sub, {1, ratio})}), wide);
  return node.emit().cast(
      node.map(Mul, {node.emit().cast(x, wide), node.map(Select, {isKept, scale, 0})}), dtypeOf(x));
}

OpFamily randomOps() {
  return {
      {"Bernoulli", importBernoulli},
      {"Dropout", importDropout},
      {"Multinomial", importMultinomial},
      {"RandomNormal", importRandom<normal>},
      {"RandomNormalLike", importRandom<normal>},
      {"RandomUniform", importRandom<uniform>},
      {"RandomUniformLike", importRandom<uniform>},
  };
}

} // namespace glassine
