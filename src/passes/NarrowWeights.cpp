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
                     return cloneAs(product, {product->getOperand(0), emit.constant(*halves)},
                                    shapeOf(product->getResult(0)), DType::F32, product);
                   });
}

/// The elements of `narrow` as 32-bit integers, made from bytes that neighbours along `axis` share.
static Value unpackedFromBytes(GraphBuilder &emit, const Constant &narrow, int64_t axis) {
  using enum ScalarFn;
  int64_t bits = bitWidth(narrow.dtype()), perByte = 8 / bits;
  auto number = [&](int64_t value) {
    return Constant::of(emit.context(), Tensor::scalar(DType::U8, static_cast<double>(value)));
  };
  Extents split(narrow.shape());
  split[axis] /= perByte;
  split.insert(split.begin() + axis + 1, perByte);
  Extents shape = split, starts(split.size(), 0), steps(split.size(), 1);
  shape[axis + 1] = 1;
  Constant codes = Constant::map(BitCast, DType::U8, narrow).reshape(split), bytes = number(0);
  DType wide = isSigned(narrow.dtype()) ? DType::I32 : DType::U32;
  SmallVector<int32_t> toTop;
  for (int64_t &field = starts[axis + 1]; field < perByte; ++field) {
    Constant shifted = Constant::map(ShiftLeft, DType::U8,
                                     {codes.slice(starts, steps, shape), number(field * bits)});
    bytes = Constant::map(Or, DType::U8, {bytes, shifted});
    toTop.push_back(static_cast<int32_t>(32 - (field + 1) * bits));
  }
  Extents alongFields(split.size() - axis - 1, 1);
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

void narrowWeights(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    if (!isa<MatMulOp, ConvOp>(op))
      return;
    shareBytes(rewriter, op);
    keepHalves(rewriter, op);
  });
}

} // namespace glassine
