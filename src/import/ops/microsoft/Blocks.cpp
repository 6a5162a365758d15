// Weights of a few bits each, which are packed in bytes and have a scale for each block.

#include "import/ops/layers/Quantization.h"
#include "import/ops/microsoft/Microsoft.h"

namespace glassine::microsoft {

using enum ScalarFn;

static int64_t readBits(Node &node) {
  int64_t bits = node.intAttr("bits", 4);
  check(bits == 2 || bits == 4 || bits == 8, "'bits' must be 2, 4 or 8, not {0}", bits);
  return bits;
}

static int64_t readBlockSize(Node &node) {
  int64_t size = node.intAttr("block_size", 128);
  check(size >= 16 && llvm::isPowerOf2_64(size),
        "'block_size' must be a power of 2 from 16 on, not {0}", size);
  return size;
}

/// For each byte along the last axis, the numbers that start at each of these bits.
static Value splitBytes(Node &node, Value bytes, int64_t bits, ArrayRef<int32_t> shifts) {
  Shape shape(shapeOf(bytes));
  shape.back() *= std::ssize(shifts);
  // Few CPUs can shift a vector of bytes.
  Value words = node.emit().cast(withTrailingAxes(node, bytes, 1), DType::I32);
  Value shifted =
      node.map(ShiftRight, {words, node.constant(Tensor::of<int32_t>(std::ssize(shifts), shifts))});
  return node.emit().reshape(node.map(And, {shifted, (1 << bits) - 1}), shape);
}

Value unpackBytes(Node &node, Value bytes, int64_t bits, const Dim &count) {
  if (bits == 8)
    return bytes;
  SmallVector<int32_t> shifts;
  for (int32_t shift = 0; shift < 8; shift += static_cast<int32_t>(bits))
    shifts.push_back(shift);
  return sliceAxis(node, splitBytes(node, bytes, bits, shifts), rankOf(bytes) - 1, 0, count);
}

/// The middle of the range, which is the zero point of bytes that have none.
static Value middleOf(Node &node, int64_t bits) {
  return node.emit().scalar(bits == 8 ? DType::U8 : DType::I32, 1 << (bits - 1));
}

//===--- MatMulNBits ------------------------------------------------------------------------===//

/// An input under `shape`, since writers differ in which of its axes they flatten.
static Value inputAs(Node &node, size_t index, ArrayRef<Dim> shape, StringRef name) {
  node.assumptions().require(isEqual(product(shapeOf(node.input(index))), product(shape)),
                             format("'{0}' does not have the size that the attributes give", name));
  return node.emit().reshape(node.input(index), shape);
}

static Dim sizeAttr(Node &node, StringRef name) {
  return node.extent(node.intAttr(name), format("'{0}' is negative", name));
}

/// The dequantised weights in float32, as [columns, depth].
static Value readWeights(Node &node) {
  int64_t bits = readBits(node), blockSize = readBlockSize(node);
  Dim columns = sizeAttr(node, "N"), depth = sizeAttr(node, "K");
  Dim blocks = ceilDiv(depth, blockSize), padded = blocks * blockSize;
  auto packedInput = [&](size_t index, const Dim &count, StringRef name) {
    return unpackBytes(node, inputAs(node, index, {columns, ceilDiv(count * bits, 8)}, name), bits,
                       count);
  };
  Value values = packedInput(1, padded, "B"),
        scales = inputAs(node, 2, {columns, blocks}, "scales");
  Value zeros = node.optionalInput(3);
  if (zeros)
    zeros = dtypeOf(zeros) == DType::U8 ? packedInput(3, blocks, "zero_points")
                                        : inputAs(node, 3, {columns, blocks}, "zero_points");

  if (Value groups = node.optionalInput(4)) {
    // Each row names its block. The list may go on to the end of the last.
    check(rankOf(groups) == 1, "'g_idx' must be a vector");
    node.assumptions().require(isAtMost(depth, shapeOf(groups)[0]), "'g_idx' is shorter than 'K'");
    groups = sliceAxis(node, groups, 0, 0, depth);
    requireWithin(node, groups, 0, blocks - 1, "'g_idx' names a block that is not there");
    auto spread = [&](Value x) { return pick(node, x, groups, 1); };
    return dequantize(node, {sliceAxis(node, values, 1, 0, depth), spread(scales),
                             zeros ? spread(zeros) : middleOf(node, bits)});
  }
  Value weights =
      dequantize(node, {node.emit().reshape(values, {columns, blocks, blockSize}),
                        withTrailingAxes(node, scales, 1),
                        zeros ? withTrailingAxes(node, zeros, 1) : middleOf(node, bits)});
  return sliceAxis(node, node.emit().reshape(weights, {columns, padded}), 1, 0, depth);
}

/// The first input, which must end in an axis of `depth`, in float32.
static Value readRows(Node &node, const Dim &depth) {
  Value a = node.input(0);
  check(rankOf(a) > 0, "A needs at least one axis");
  return node.emit().cast(
      node.conformAxis(a, rankOf(a) - 1, depth, "the last axis of A does not fit the weights"),
      DType::F32);
}

/// A constant input under `shape`. Absent if it is not constant, or has another size.
static std::optional<Constant> constantAs(Node &node, size_t index, ArrayRef<int64_t> shape) {
  std::optional<Constant> constant = Constant::of(node.input(index));
  if (!constant || constant->size() != elementCount(shape) || constant->size() == 0)
    return std::nullopt;
  return constant->reshape(shape);
}

/// The zero points with a byte each, as [columns, blocks] or as one for all.
static std::optional<Constant> constantZeros(Node &node, int64_t columns, int64_t blocks) {
  int64_t bits = readBits(node), perByte = 8 / bits;
  auto bytes = [&](ArrayRef<uint8_t> values) {
    return Constant::of(node.emit().context(), Tensor::of(std::ssize(values), values));
  };
  if (!node.optionalInput(3))
    return bytes(static_cast<uint8_t>(1 << (bits - 1))).reshape({});
  int64_t length = llvm::divideCeilSigned(blocks, perByte);
  std::optional<Constant> packed = constantAs(node, 3, {columns, length, 1});
  if (!packed || packed->dtype() != DType::U8)
    return std::nullopt;
  SmallVector<uint8_t> shifts;
  for (int64_t field = 0; field < perByte; ++field)
    shifts.push_back(field * bits);
  Constant low = Constant::map(ShiftRight, DType::U8, {*packed, bytes(shifts)});
  return Constant::map(And, DType::U8, {low, bytes(static_cast<uint8_t>((1 << bits) - 1))})
      .reshape({columns, length * perByte})
      .slice({0, 0}, {1, 1}, {columns, blocks});
}

/// The product as one op, which has kernels of its own. Null unless the weights are constants in
/// the usual form.
static Value multiplyByBlocks(Node &node, Value rows) {
  // Of the levels of accuracy, this is int8. The others are floats, which float32 always meets.
  constexpr int64_t int8Level = 4;
  int64_t bits = readBits(node), size = readBlockSize(node), columns = node.intAttr("N");
  int64_t blocks = llvm::divideCeilSigned(node.intAttr("K"), size);
  if (columns < 0 || node.optionalInput(4))
    return nullptr;
  std::optional<Constant> codes = constantAs(node, 1, {columns, blocks, size / 8 * bits});
  std::optional<Constant> scales = constantAs(node, 2, {columns, blocks});
  std::optional<Constant> zeros = constantZeros(node, columns, blocks);
  if (!codes || !scales || !zeros || codes->dtype() != DType::U8 ||
      widened(scales->dtype()) != DType::F32)
    return nullptr;
  return node.emit().blockMatMul(rows, *codes, bits, *scales, *zeros,
                                 node.intAttr("accuracy_level") == int8Level);
}

static Value importMatMulNBits(Node &node) {
  refuseFlag(node, "weight_prepacked");
  Value a = readRows(node, sizeAttr(node, "K")), result;
  // Empty weights stand for a product that is left out, such as an adapter's that is not loaded.
  if (node.assumptions().decide(isEqual(product(shapeOf(node.input(1))), 0), /*likely=*/false,
                                "compiled for weights that are empty, or for some that are not")) {
    Shape shape(shapeOf(a));
    shape.back() = sizeAttr(node, "N");
    result = filled(node, DType::F32, shape, 0);
  } else if (result = multiplyByBlocks(node, a); !result) {
    result = importAs(node, "MatMul", {a, node.emit().transpose(readWeights(node), {1, 0})});
  }
  return node.emit().cast(addBias(node, result, node.optionalInput(5)), dtypeOf(node.input(0)));
}

//===--- MatMulBnb4 -------------------------------------------------------------------------===//

/// What each of the 16 codes of bitsandbytes' formats stands for, as a share of its block's
/// largest.
static Value codeBook(Node &node) {
  static constexpr float fp4[] = {0,         1 / 192.0F, 2 / 3.0F,  1,           1 / 3.0F,  0.5F,
                                  1 / 6.0F,  0.25F,      -0.0F,     -1 / 192.0F, -2 / 3.0F, -1,
                                  -1 / 3.0F, -0.5F,      -1 / 6.0F, -0.25F};
  // Quantiles of the normal distribution, from appendix E of the QLoRA paper (arXiv:2305.14314).
  static constexpr float nf4[] = {-1,           -0.6961928F,  -0.52507305F,  -0.39491749F,
                                  -0.28444138F, -0.18477343F, -0.091050036F, 0,
                                  0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
                                  0.44070983F,  0.562617F,    0.72295684F,   1};
  int64_t kind = node.intAttr("quant_type");
  check(kind == 0 || kind == 1, "'quant_type' must be 0 for FP4 or 1 for NF4, not {0}", kind);
  return node.constant(Tensor::of<float>(16, kind == 0 ? fp4 : nf4));
}

/// The weights are [N, K]. Blocks run on from one row into the next, and high bits come first.
static Value importMatMulBnb4(Node &node) {
  int64_t blockSize = readBlockSize(node);
  Dim columns = sizeAttr(node, "N"), depth = sizeAttr(node, "K");
  // Where each row is whole blocks, keeping its axis lets a kernel decode the weights as it goes.
  bool isRagged = floorMod(depth, blockSize) != 0;
  Dim rows = isRagged ? 1 : columns, length = isRagged ? columns * depth : depth;
  Dim blocks = ceilDiv(length, blockSize), bytes = ceilDiv(length, 2);
  Value packed =
      node.emit().pad(inputAs(node, 1, {rows, bytes}, "B"), node.emit().scalar(DType::U8, 0),
                      {0, 0}, {0, blocks * (blockSize / 2) - bytes});
  Value codes =
      splitBytes(node, node.emit().reshape(packed, {rows, blocks, blockSize / 2}), 4, {4, 0});
  Value largest = node.emit().cast(inputAs(node, 2, {rows, blocks, 1}, "absmax"), DType::F32);
  Value weights = node.map(Mul, {pick(node, codeBook(node), codes), largest});
  weights = sliceAxis(node, node.emit().reshape(weights, {rows, blocks * blockSize}), 1, 0, length);
  weights = node.emit().reshape(weights, {columns, depth});
  if (node.flagAttr("transB", true))
    weights = node.emit().transpose(weights, {1, 0});
  return node.emit().cast(importAs(node, "MatMul", {readRows(node, shapeOf(weights)[0]), weights}),
                          dtypeOf(node.input(0)));
}

//===--- GatherBlockQuantized ---------------------------------------------------------------===//

/// The scales of small floats may be shared along any axis but the quantised one.
static Value broadcastScales(Node &node, Value scales, ArrayRef<Dim> blocks, int64_t blocked) {
  constexpr StringRef reason = "the scale does not broadcast to the blocks";
  check(rankOf(scales) == std::ssize(blocks), reason.data());
  return node.expand(node.conformAxis(scales, blocked, blocks[blocked], reason), blocks);
}

static Value importGatherBlockQuantized(Node &node) {
  Value data = node.input(0), indices = node.emit().cast(node.input(1), DType::I64);
  Value scales = node.input(2), zeros = node.optionalInput(3);
  bool isPacked = dtypeOf(data) == DType::U8, isSmallFloat = isFloat(dtypeOf(data));
  int64_t axis = node.axisAttr("gather_axis", data, /*fallback=*/0), last = rankOf(data) - 1;
  int64_t blocked = node.axisAttr("quantize_axis", data, /*fallback=*/1);
  check(!isPacked || (axis < last && blocked == last),
        "bytes must be quantised along their last axis, and gathered along another");
  check(!isSmallFloat || !zeros, "data of {0} cannot have zero points", nameOf(dtypeOf(data)));
  int64_t bits = isSmallFloat ? 8 : readBits(node), perElement = isPacked ? 8 / bits : 1;
  check(isPacked || isSmallFloat || bits == 4, "'bits' must be 4 for {0}", nameOf(dtypeOf(data)));

  Shape blocks(shapeOf(data));
  Dim length = blocks[blocked] * perElement, entries = blocks[axis];
  bool isOneBlock = isSmallFloat && node.intAttr("block_size", 1) == 0;
  int64_t blockSize = isOneBlock ? 0 : readBlockSize(node);
  blocks[blocked] = isOneBlock ? 1 : ceilDiv(length, blockSize);
  Shape zeroBlocks = blocks;
  zeroBlocks[blocked] = ceilDiv(blocks[blocked], perElement);
  if (isSmallFloat)
    scales = broadcastScales(node, scales, blocks, blocked);

  indices = node.map(Select, {node.map(Less, {indices, 0}),
                              node.map(Add, {indices, node.scalar(entries)}), indices});
  Value isInside = node.map(
      And, {node.map(LessEqual, {0, indices}), node.map(Less, {indices, node.scalar(entries)})});
  indices = node.map(Select, {isInside, indices, 0});
  if (entries == 0) {
    Shape shape(shapeOf(data));
    shape[blocked] = length;
    shape.insert(shape.erase(shape.begin() + axis), shapeOf(indices).begin(),
                 shapeOf(indices).end());
    return filled(node, dtypeOf(scales), shape, 0);
  }
  auto take = [&](Value table, const Dim &count) {
    Value taken = pick(node, table, indices, axis);
    return isPacked ? unpackBytes(node, taken, bits, count) : taken;
  };
  Value values = take(data, length);

  if (axis == blocked)
    indices =
        isOneBlock ? node.map(Mul, {indices, 0}) : node.map(Div, {indices, node.scalar(blockSize)});
  auto spread = [&](Value taken, StringRef what) {
    if (axis == blocked || isOneBlock)
      return taken;
    return spreadOverBlocks(node, taken, shapeOf(values),
                            blocked + (blocked > axis ? rankOf(indices) - 1 : 0), blockSize, what);
  };
  scales = node.conform(scales, blocks, "the scale needs one element for each block");
  if (zeros) {
    zeros = node.conform(zeros, zeroBlocks, "the zero point needs one element for each block");
    zeros = spread(take(zeros, blocks[blocked]), "the zero point");
  } else if (isPacked) {
    zeros = middleOf(node, bits);
  }
  Value result =
      dequantize(node, {values, spread(pick(node, scales, indices, axis), "the scale"), zeros});
  // Unlike Gather, it gives zeros for an index that is out of range.
  result = node.map(Select, {withTrailingAxes(node, isInside, last - axis), result, 0});
  return node.emit().cast(result, dtypeOf(scales));
}

OpFamily blockOps() {
  return {
      {"com.microsoft.GatherBlockQuantized", importGatherBlockQuantized},
      {"com.microsoft.MatMulBnb4", importMatMulBnb4},
      {"com.microsoft.MatMulNBits", importMatMulNBits},
  };
}

} // namespace glassine::microsoft
