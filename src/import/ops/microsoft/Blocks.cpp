// Weights of a few bits each, which are packed in bytes and have a scale for each block.

#include "import/ops/Quantization.h"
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

/// The first `count` numbers that the bytes hold along their last axis, lowest bits first.
static Value unpackBytes(Node &node, Value bytes, int64_t bits, const Dim &count) {
  if (bits == 8)
    return bytes;
  SmallVector<int32_t> shifts;
  for (int32_t shift = 0; shift < 8; shift += static_cast<int32_t>(bits))
    shifts.push_back(shift);
  Shape shape(shapeOf(bytes));
  shape.back() *= std::ssize(shifts);
  // Few CPUs can shift a vector of bytes.
  Value words = node.emit().cast(withTrailingAxes(node, bytes, 1), DType::I32);
  Value shifted =
      node.map(ShiftRight, {words, node.constant(Tensor::of<int32_t>(std::ssize(shifts), shifts))});
  Value numbers = node.emit().reshape(node.map(And, {shifted, (1 << bits) - 1}), shape);
  return sliceAxis(node, numbers, rankOf(numbers) - 1, 0, count);
}

/// The middle of the range, which is the zero point of bytes that have none.
static Value middleOf(Node &node, int64_t bits) {
  return node.emit().scalar(DType::F32, 1 << (bits - 1));
}

//===--- MatMulNBits ------------------------------------------------------------------------===//

/// An input under `shape`, since writers differ in which of its axes they flatten.
static Value inputAs(Node &node, size_t index, ArrayRef<Dim> shape, StringRef name) {
  node.assumptions().require(isEqual(product(shapeOf(node.input(index))), product(shape)),
                             format("'{0}' does not have the size that the attributes give", name));
  return node.emit().reshape(node.input(index), shape);
}

/// In float32, as [columns, depth].
static Value readWeights(Node &node) {
  int64_t bits = readBits(node), blockSize = readBlockSize(node);
  Dim columns = node.extent(node.intAttr("N"), "'N' is negative"),
      depth = node.extent(node.intAttr("K"), "'K' is negative");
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
    auto spread = [&](Value x) { return pick(node, x, sliceAxis(node, groups, 0, 0, depth), 1); };
    return dequantize(node, {sliceAxis(node, values, 1, 0, depth), spread(scales),
                             zeros ? spread(zeros) : middleOf(node, bits)});
  }
  Value weights =
      dequantize(node, {node.emit().reshape(values, {columns, blocks, blockSize}),
                        withTrailingAxes(node, scales, 1),
                        zeros ? withTrailingAxes(node, zeros, 1) : middleOf(node, bits)});
  return sliceAxis(node, node.emit().reshape(weights, {columns, padded}), 1, 0, depth);
}

/// 'accuracy_level' is only the least that will do, which float32 always meets.
static Value importMatMulNBits(Node &node) {
  refuseFlag(node, "weight_prepacked");
  Value a = node.input(0), weights = node.emit().transpose(readWeights(node), {1, 0});
  Value product = importAs(node, "MatMul", {node.emit().cast(a, DType::F32), weights});
  return node.emit().cast(addBias(node, product, node.optionalInput(5)), dtypeOf(a));
}

//===--- GatherBlockQuantized ---------------------------------------------------------------===//

static Value importGatherBlockQuantized(Node &node) {
  Value data = node.input(0), indices = node.emit().cast(node.input(1), DType::I64);
  Value scales = node.input(2), zeros = node.optionalInput(3);
  bool isPacked = dtypeOf(data) == DType::U8;
  check(isPacked || bitWidth(dtypeOf(data)) == 4, "its input data cannot be {0}",
        nameOf(dtypeOf(data)));
  int64_t bits = readBits(node), blockSize = readBlockSize(node), last = rankOf(data) - 1;
  int64_t axis = node.axisAttr("gather_axis", data, /*fallback=*/0);
  int64_t blocked = node.axisAttr("quantize_axis", data, /*fallback=*/1);
  check(!isPacked || (axis < last && blocked == last),
        "bytes must be quantised along their last axis, and gathered along another");

  int64_t perElement = isPacked ? 8 / bits : 1;
  Shape blocks(shapeOf(data));
  Dim length = blocks[blocked] * perElement;
  blocks[blocked] = ceilDiv(length, blockSize);
  Shape zeroBlocks = blocks;
  zeroBlocks[blocked] = ceilDiv(blocks[blocked], perElement);
  auto take = [&](Value table, Value at, const Dim &count) {
    Value taken = pick(node, table, at, axis);
    return isPacked ? unpackBytes(node, taken, bits, count) : taken;
  };
  Value values = take(data, indices, length);

  if (axis == blocked) {
    indices = node.map(Select, {node.map(Less, {indices, 0}),
                                node.map(Add, {indices, node.scalar(length)}), indices});
    indices = node.map(Div, {indices, node.scalar(blockSize)});
  }
  auto spread = [&](Value taken, StringRef what) {
    if (axis == blocked)
      return taken;
    return spreadOverBlocks(node, taken, shapeOf(values),
                            blocked + (blocked > axis ? rankOf(indices) - 1 : 0), blockSize, what);
  };
  scales = node.conform(scales, blocks, "the scale needs one element for each block");
  if (zeros) {
    zeros = node.conform(zeros, zeroBlocks, "the zero point needs one element for each block");
    zeros = spread(take(zeros, indices, blocks[blocked]), "the zero point");
  } else if (isPacked) {
    zeros = middleOf(node, bits);
  }
  Value result =
      dequantize(node, {values, spread(pick(node, scales, indices, axis), "the scale"), zeros});
  return node.emit().cast(result, dtypeOf(scales));
}

OpFamily blockOps() {
  return {
      {"com.microsoft.GatherBlockQuantized", importGatherBlockQuantized},
      {"com.microsoft.MatMulNBits", importMatMulNBits},
  };
}

} // namespace glassine::microsoft
