#include "interp/ConstantReader.h"
#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

/// Wider integers would not survive the way through float32.
constexpr int64_t maxIntegerBytes = 2;

/// Whether the op maps different integers to different finite floats, in the same order.
static bool keepsOrder(DequantizeOp op) {
  return isPerTensor(op) && allElements(op.getScale(), [](double scale) {
           return 0x1p-100 <= scale && scale <= 0x1p100;
         });
}

static bool haveSameParameters(Operation *a, Operation *b) {
  auto agree = [&](unsigned index) {
    std::optional<Constant> own = unfoldedConstant(a->getOperand(index));
    return own && a->getOperand(index).getType() == b->getOperand(index).getType() &&
           allElements(b->getOperand(index),
                       [&](double other) { return other == evaluate(*own).floatAt(0); });
  };
  return isPerTensor(a) && agree(1) && agree(2);
}

/// Whether no window lies wholly in the padding, where its maximum would be infinite.
static bool alwaysSeesInput(WindowAttr window) {
  return llvm::all_of(llvm::seq(window.getSize().size()), [&](size_t axis) {
    Dim padding = window.getBefore()[axis] + max(window.getAfter()[axis], 0);
    return padding == 0 || (window.getDilations()[axis] == 1 &&
                            provablyAtMost(padding + 1, window.getSize()[axis]));
  });
}

/// Whether `op` gives the same result if it is applied to the integers instead.
static bool commutes(Operation *op, DequantizeOp source) {
  if (auto pool = dyn_cast<PoolOp>(op))
    return pool.getKind() == Reduction::Max && bitWidth(dtypeOf(source.getInput())) >= 8 &&
           keepsOrder(source) && alwaysSeesInput(pool.getWindow());
  if (auto pad = dyn_cast<PadOp>(op))
    return keepsOrder(source) &&
           allElements(pad.getFill(), [](double x) { return x == 0 && !std::signbit(x); });
  if (auto concat = dyn_cast<ConcatOp>(op))
    return llvm::all_of(concat.getInputs(), [&](Value part) {
      return dequantizerOf(part, maxIntegerBytes) &&
             haveSameParameters(source, dequantizerOf(part, maxIntegerBytes));
    });
  return isa<TransposeOp>(op) || (isa<ReshapeOp, SliceOp, GatherOp>(op) && isPerTensor(source));
}

static Value transposedParameter(GraphBuilder &emit, Value parameter, TransposeOp transpose) {
  if (rankOf(parameter) == 0)
    return parameter;
  Shape shape = broadcastShapes(shapeOf(parameter), Shape(rankOf(transpose), Dim(1)));
  return emit.transpose(emit.reshape(parameter, shape), transpose.getPermutation());
}

/// op(dequantize(q))  ->  dequantize(op(q))
static void applyToIntegers(const Rewriter &rewriter, Operation *op, DequantizeOp source) {
  SmallVector<Value> operands(op->getOperands());
  SmallVector<Operation *> absorbed;
  for (Value &operand :
       llvm::MutableArrayRef(operands).take_front(isa<ConcatOp>(op) ? operands.size() : 1))
    operand = absorbed.emplace_back(operand.getDefiningOp())->getOperand(0);
  if (isa<PadOp>(op))
    operands[1] = source.getZero();
  rewriter.replace(Rewrite::MoveQuantized, op, absorbed, "works on the quantised values",
                   [&](GraphBuilder &emit) {
                     SmallVector<Value> inputs(source->getOperands());
                     inputs[0] =
                         cloneAs(op, operands, shapeOf(op->getResult(0)), dtypeOf(inputs[0]), op);
                     if (auto transpose = dyn_cast<TransposeOp>(op))
                       for (Value &parameter : llvm::drop_begin(inputs))
                         parameter = transposedParameter(emit, parameter, transpose);
                     return emit.map(ScalarFn::Dequantize, inputs);
                   });
}

/// The integers behind `value`, if quantising it as `op` does would give them back.
static Value integersBehind(Value value, QuantizeOp op) {
  DequantizeOp source = dequantizerOf(value, maxIntegerBytes);
  return source && keepsOrder(source) && haveSameParameters(source, op) ? source.getInput()
                                                                        : Value();
}

/// quantize(dequantize(q))  ->  q,  quantize(concat(a, b))  ->  concat(quantize(a), quantize(b))
static void quantizeEarly(const Rewriter &rewriter, QuantizeOp op) {
  if (Value integers = integersBehind(op.getInput(), op)) {
    rewriter.replace(Rewrite::MoveQuantized, op, {}, "gives back what was dequantised",
                     [&](GraphBuilder &) { return integers; });
    return;
  }
  auto concat = op.getInput().getDefiningOp<ConcatOp>();
  if (!concat || !concat->hasOneUse() || !isPerTensor(op))
    return;
  rewriter.replace(Rewrite::MoveQuantized, op, concat.getOperation(),
                   "quantises each part before they are joined", [&](GraphBuilder &emit) {
                     auto parts = llvm::map_to_vector(concat.getInputs(), [&](Value part) {
                       Value integers = integersBehind(part, op);
                       return integers ? integers
                                       : cloneAs(op, {part, op.getScale(), op.getZero()},
                                                 shapeOf(part), dtypeOf(op), op);
                     });
                     return emit.concat(parts, concat.getAxis());
                   });
}

void moveQuantized(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    if (auto quantize = dyn_cast<QuantizeOp>(op))
      return quantizeEarly(rewriter, quantize);
    DequantizeOp source =
        op->getNumOperands() > 0 ? dequantizerOf(op->getOperand(0), maxIntegerBytes) : nullptr;
    if (source && commutes(op, source))
      applyToIntegers(rewriter, op, source);
  });
}

} // namespace glassine
