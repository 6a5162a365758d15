#include "interp/ConstantReader.h"
#include "ir/ScalarFn.h"
#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

/// The 16-bit floats that a cast and a few moves make float32 weights of. Adds those ops to `ops`.
static std::optional<Constant> halvesBehind(Value weights, SmallVector<Operation *> &ops) {
  constexpr size_t maxMoves = 8;
  Operation *op = weights.getDefiningOp();
  std::optional<Extents> shape = constantValues(shapeOf(weights));
  if (!op || !shape || ops.size() == maxMoves)
    return std::nullopt;
  ops.push_back(op);
  if (matchMap(weights, ScalarFn::Cast)) {
    DType stored = dtypeOf(op->getOperand(0));
    return isFloat(stored) && byteWidth(stored) == 2 ? Constant::of(op->getOperand(0))
                                                     : std::nullopt;
  }
  std::optional<Constant> source =
      isa<ReshapeOp, TransposeOp>(op) ? halvesBehind(op->getOperand(0), ops) : std::nullopt;
  if (!source)
    return std::nullopt;
  auto transpose = dyn_cast<TransposeOp>(op);
  return transpose ? source->transpose(transpose.getPermutation()) : source->reshape(*shape);
}

static void keepHalves(const Rewriter &rewriter, Operation *product) {
  SmallVector<Operation *> moves;
  std::optional<Constant> halves = halvesBehind(product->getOperand(1), moves);
  if (!halves || dtypeOf(product->getResult(0)) != DType::F32)
    return;
  // The weights' nodes are earlier, and would give their name to the product's kernel.
  rewriter.replace(Rewrite::NarrowWeights, product, {}, "converts 16-bit weights in registers",
                   [&](GraphBuilder &emit) {
                     // With only a cast between, the stored constant keeps its name.
                     Value weights =
                         moves.size() == 1 ? moves[0]->getOperand(0) : emit.constant(*halves);
                     return cloneAs(product, {product->getOperand(0), weights},
                                    shapeOf(product->getResult(0)), DType::F32, product);
                   });
}

static Constant byteOf(MLIRContext *context, int64_t value) {
  return Constant::of(context, Tensor::scalar(DType::U8, static_cast<double>(value)));
}

/// Bytes that each hold neighbouring `codes` along an axis, lowest bits first. An axis of extent 1
/// follows that one.
static Constant packedAlong(const Constant &codes, int64_t bits, int64_t axis) {
  using enum ScalarFn;
  MLIRContext *context = codes.recipe().getContext();
  Extents split(codes.shape());
  split[axis] /= 8 / bits;
  split.insert(split.begin() + axis + 1, 8 / bits);
  Extents shape = split, starts(split.size(), 0), steps(split.size(), 1);
  shape[axis + 1] = 1;
  Constant bytes = codes.reshape(split).slice(starts, steps, shape);
  for (int64_t &field = ++starts[axis + 1]; field < 8 / bits; ++field) {
    Constant next = codes.reshape(split).slice(starts, steps, shape);
    next = Constant::map(ShiftLeft, DType::U8, {next, byteOf(context, field * bits)});
    bytes = Constant::map(Or, DType::U8, {bytes, next});
  }
  return bytes;
}

/// The elements of `narrow` as 32-bit integers, made from bytes that neighbours along `axis` share.
static Value unpackedFromBytes(GraphBuilder &emit, const Constant &narrow, int64_t axis) {
  using enum ScalarFn;
  int64_t bits = bitWidth(narrow.dtype()), perByte = 8 / bits;
  Constant bytes = packedAlong(Constant::map(BitCast, DType::U8, narrow), bits, axis);
  DType wide = isSigned(narrow.dtype()) ? DType::I32 : DType::U32;
  SmallVector<int32_t> toTop;
  for (int64_t field = 1; field <= perByte; ++field)
    toTop.push_back(static_cast<int32_t>(32 - field * bits));
  Extents alongFields(narrow.shape().size() - axis, 1);
  alongFields.front() = perByte;
  Constant amounts = Constant::of(emit.context(), Tensor::of<int32_t>(alongFields, toTop));
  Value top = emit.map(ShiftLeft, {emit.cast(emit.constant(bytes), wide),
                                   emit.constant(Constant::map(Cast, wide, amounts))});
  return emit.reshape(
      emit.map(ShiftRight, {top, emit.scalar(wide, static_cast<double>(32 - bits))}),
      toDims(narrow.shape()));
}

static void shareBytes(const Rewriter &rewriter, Operation *product) {
  Value weights = product->getOperand(1);
  if (MapOp cast = matchMap(weights, ScalarFn::Cast))
    weights = cast.getInputs()[0];
  auto op = weights.getDefiningOp<DequantizeOp>();
  std::optional<Constant> values = op ? Constant::of(op.getInput()) : std::nullopt;
  if (!values || !isInteger(values->dtype()) || bitWidth(values->dtype()) >= 8 ||
      shapeOf(op.getInput()) != shapeOf(op))
    return;
  // The summed axis, since a vector reads neighbouring columns.
  int64_t axis = isa<ConvOp>(product) ? 1 : rankOf(op) - 2;
  if (values->size() == 0 || values->shape()[axis] % (8 / bitWidth(values->dtype())) != 0)
    return;
  rewriter.replace(
      Rewrite::NarrowWeights, op, {}, "its weights share bytes", [&](GraphBuilder &emit) {
        Value integers = unpackedFromBytes(emit, *values, axis);
        return emit.map(ScalarFn::Dequantize,
                        {integers, op.getScale(), emit.cast(op.getZero(), dtypeOf(integers))});
      });
}

namespace {
/// A scale or a zero point of a matrix of weights, as [columns, blocks].
struct BlockParameter {
  /// Matches a constant that is the same down each column, or one that a gather repeats for each
  /// block. `depthAxis` is the axis of `value` that is summed.
  static std::optional<BlockParameter> match(Value value, int64_t depthAxis = 0) {
    if (auto transpose = value.getDefiningOp<TransposeOp>(); transpose && rankOf(value) == 2)
      return match(transpose.getInput(), 1 - depthAxis);
    auto gather = value.getDefiningOp<GatherOp>();
    std::optional<Constant> constant = Constant::of(gather ? gather.getData() : value);
    if (!constant || (gather && (rankOf(gather) != 2 || rankOf(gather.getData()) != 2)))
      return std::nullopt;
    Extents shape(2 - constant->shape().size(), 1);
    llvm::append_range(shape, constant->shape());
    Constant values = constant->reshape(shape).transpose({1 - depthAxis, depthAxis});
    if (!gather)
      return values.shape()[1] == 1 ? std::optional(BlockParameter{values}) : std::nullopt;
    ArrayRef<int64_t> axes = gather.getAxes();
    if (axes[depthAxis] != -1 || axes[1 - depthAxis] != 1 - depthAxis)
      return std::nullopt;
    int64_t size = blockSizeIn(gather.getIndices().front(), depthAxis);
    return size > 0 ? std::optional(BlockParameter{values, size}) : std::nullopt;
  }

  /// Matches zero points so few that their gather has been folded: each is repeated `size` times.
  static std::optional<BlockParameter> matchRepeated(Value value, int64_t size) {
    std::optional<Constant> constant = Constant::of(value);
    std::optional<Tensor> all = constant && size > 0 ? distinctElements(value) : std::nullopt;
    if (!all || all->rank() != 2 || all->size() != constant->size())
      return std::nullopt;
    int64_t depth = all->shape()[0], columns = all->shape()[1];
    for (int64_t i = 0; i < all->size(); ++i)
      if (all->integerAt(i) != all->integerAt(i - i / columns % size * columns))
        return std::nullopt;
    Extents shape{llvm::divideCeilSigned(depth, size), columns};
    return BlockParameter{constant->slice({0, 0}, {size, 1}, shape).transpose({1, 0}), size};
  }

  /// The `size` for which the indices are `k / size`, or 0.
  static int64_t blockSizeIn(Value indices, int64_t depthAxis) {
    std::optional<Tensor> blocks = distinctElements(indices);
    if (!blocks || blocks->rank() < 2 - depthAxis ||
        blocks->size() != blocks->shape().end()[depthAxis - 2] ||
        shapeOf(indices).end()[depthAxis - 2] != blocks->size())
      return 0;
    int64_t size = 0;
    while (size < blocks->size() && blocks->integerAt(size) == 0)
      ++size;
    bool isEven = size > 0 && llvm::all_of(llvm::seq(blocks->size()), [&](int64_t k) {
                    return blocks->integerAt(k) == k / size;
                  });
    return isEven ? size : 0;
  }

  Constant values;
  /// 0 if one value serves a whole column.
  int64_t blockSize = 0;
};
} // namespace

/// Integers of at most 8 bits, moved to the range from 0 on.
static Constant unsignedCodes(const Constant &integers) {
  Constant bits = Constant::map(ScalarFn::BitCast, DType::U8, integers);
  if (!isSigned(integers.dtype()))
    return bits;
  Constant top = byteOf(bits.recipe().getContext(), 1 << (bitWidth(integers.dtype()) - 1));
  return Constant::map(ScalarFn::Xor, DType::U8, {bits, top});
}

/// Gives a product with dequantised weights the form of MatMulNBits, if its blocks allow that.
static bool multiplyByBlocks(const Rewriter &rewriter, MatMulOp product) {
  DequantizeOp op = dequantizerOf(product.getRhs(), 1);
  std::optional<Constant> values = op ? Constant::of(op.getInput()) : std::nullopt;
  if (!values || rankOf(op) != 2 || values->withoutBroadcast().size() < values->size() ||
      values->size() == 0)
    return false;
  auto scale = BlockParameter::match(op.getScale()), zero = BlockParameter::match(op.getZero());
  int64_t depth = values->shape()[0], columns = values->shape()[1];
  if (scale && !zero)
    zero = BlockParameter::matchRepeated(op.getZero(), scale->blockSize);
  if (!scale || !zero || (zero->blockSize != 0 && zero->blockSize != scale->blockSize))
    return false;
  int64_t size = scale->blockSize;
  if (size == 0 || size == depth)
    size = static_cast<int64_t>(llvm::alignTo(depth, 32));
  int64_t blocks = llvm::divideCeilSigned(depth, size), bits = bitWidth(values->dtype());
  if (!isBlockSize(size))
    return false;
  auto perBlock = [&](const BlockParameter &parameter) {
    Extents shape{std::min(parameter.values.shape()[0], columns), parameter.blockSize ? blocks : 1};
    return parameter.values.slice({0, 0}, {1, 1}, shape).broadcast({columns, blocks});
  };
  if (scale->values.shape()[1] < (scale->blockSize ? blocks : 1) ||
      zero->values.shape()[1] < (zero->blockSize ? blocks : 1))
    return false;

  Constant codes = unsignedCodes(*values).transpose({1, 0});
  if (blocks * size > depth)
    codes = Constant::concat(
        {codes, byteOf(op.getContext(), 0).broadcast({columns, blocks * size - depth})}, 1);
  codes = packedAlong(codes, bits, 1).reshape({columns, blocks, size * bits / 8});
  Constant zeros =
      unsignedCodes(zero->values.size() == 1 ? zero->values.reshape({}) : perBlock(*zero));
  return static_cast<bool>(rewriter.replace(
      Rewrite::NarrowWeights, product, {}, "multiplies by its weights' blocks as they are stored",
      [&](GraphBuilder &emit) {
        return emit.blockMatMul(product.getLhs(), codes, bits, perBlock(*scale), zeros, false);
      }));
}

void narrowWeights(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    if (!isa<MatMulOp, ConvOp>(op))
      return;
    if (auto product = dyn_cast<MatMulOp>(op); product && multiplyByBlocks(rewriter, product))
      return;
    shareBytes(rewriter, op);
    keepHalves(rewriter, op);
  });
}

} // namespace glassine
