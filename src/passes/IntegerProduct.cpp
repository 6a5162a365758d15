// A product of two dequantised operands is their integer product, times both scales:
//
//   sum((a - za) sa * (b - zb) sb)  =  sum((a - za) (b - zb)) * (sa sb)
//
// A bias that was quantised by `sa sb` is added to the integers, and the division of a
// `gl.quantize` after it joins the factor. The result is then what QLinearConv imports to. The
// division also moves through any other constant bias, and through the bounds of a Relu or a Clip.

#include "interp/ConstantReader.h"
#include "ir/ScalarFn.h"
#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"
#include "passes/attention/RecognizeAttention.h"

namespace glassine {

/// The largest product of two bytes, each less its zero point.
constexpr int64_t largestTerm = int64_t{255} * 255;
/// With scales up to this, nothing overflows either before the rewrite or after it.
constexpr double largestScale = 0x1p30;

static bool isAtMost(Value scale, double limit) {
  return allElements(scale, [&](double x) { return std::abs(x) <= limit; });
}

/// Whether the op undoes a quantisation by the same scale, which only the run may know. Its results
/// are then no larger than what was quantised.
static bool undoesQuantize(DequantizeOp op) {
  auto quantize = op.getInput().getDefiningOp<QuantizeOp>();
  return quantize && quantize.getScale() == op.getScale() && quantize.getZero() == op.getZero();
}

/// Whether a user would expect the product to be one of integers, since it has a quantised operand.
static bool looksQuantized(Operation *product) {
  return !isa<PoolOp>(product) && llvm::any_of(product->getOperands(), [](Value operand) {
    MapOp cast = matchMap(operand, ScalarFn::Cast);
    return (cast ? cast.getInputs()[0] : operand).getDefiningOp<DequantizeOp>() != nullptr;
  });
}

namespace {
/// One product or sum pool of dequantised operands, and what follows it.
class ProductMatch {
public:
  explicit ProductMatch(Operation *product)
      : product(product), last(product), left(dequantizerOf(product->getOperand(0), 1)),
        right(isa<PoolOp>(product) ? nullptr : dequantizerOf(product->getOperand(1), 1)),
        terms(isa<PoolOp>(product) ? Dim(elementCount(windowOf(product).getSize()))
                                   : depthOf(product) * tapsOf(product)) {}

  bool hasQuantizedOperands() const {
    auto pool = dyn_cast<PoolOp>(product);
    return left && (pool ? pool.getKind() == Reduction::Sum && shapeOf(pool)[1].isConstant() &&
                               shapeOf(pool)[1] != 0
                         : static_cast<bool>(right));
  }

  /// Why the integers would give another result, or nothing.
  StringRef obstacle() {
    for (unsigned index : {1, 2})
      if (!isSameAlongSum(left->getOperand(index), 0) ||
          (right && !isSameAlongSum(right->getOperand(index), 1)))
        return "a scale or a zero point varies along the sum";
    if (!provablyAtMost(terms, INT32_MAX / largestTerm))
      return "the sum may be too long for int32";
    auto isSafe = [](DequantizeOp op, DequantizeOp other) {
      return isAtMost(op.getScale(), largestScale) ||
             (other && undoesQuantize(op) && isAtMost(other.getScale(), 1));
    };
    if (!isSafe(left, right) || (right && !isSafe(right, left)))
      return "a scale is large or unknown, so the floats might overflow where the integers do not";
    return "";
  }

  void rewrite(const Rewriter &rewriter) {
    SmallVector<Operation *> absorbed{product};
    std::optional<Constant> bias = takeBias(absorbed);
    SmallVector<Step> steps = takeStepsToQuantize();
    llvm::append_range(absorbed, llvm::make_first_range(steps));
    auto quantize = dyn_cast<QuantizeOp>(last);
    rewriter.replace(Rewrite::IntegerProduct, last, absorbed,
                     "sums integers, and scales the result", [&](GraphBuilder &emit) {
                       using enum ScalarFn;
                       auto inSteps = [&](Value x) {
                         return quantize ? emit.map(Div, {x, quantize.getScale()}) : x;
                       };
                       Value sums = multiply(emit), factor = forResult(emit, left.getScale(), 0);
                       sums.setLoc(mergeNodes(emit.context(), product->getLoc()));
                       if (bias)
                         sums = emit.map(Add, {sums, emit.constant(*bias)});
                       if (right)
                         factor = emit.map(Mul, {factor, forResult(emit, right.getScale(), 1)});
                       Value result = emit.map(Mul, {emit.cast(sums, DType::F32), inSteps(factor)});
                       for (auto [op, constant] : steps)
                         result = emit.map(functionOf(op), {result, inSteps(constant)});
                       return quantize ? emit.map(Quantize, {result, emit.scalar(DType::F32, 1),
                                                             quantize.getZero()})
                                       : result;
                     });
  }

private:
  /// An op that adds a constant to the result or bounds it by one, and that constant.
  using Step = std::pair<Operation *, Value>;

  bool isSameAlongSum(Value parameter, int side) const {
    ArrayRef<Dim> shape = shapeOf(parameter);
    if (isa<MatMulOp>(product))
      return std::ssize(shape) <= side || shape.end()[-1 - side] == 1;
    bool hasChannels = side == 1 && std::ssize(shape) == rankOf(product->getOperand(1));
    return glassine::product(shape.drop_front(hasChannels)) == 1;
  }

  /// The shape under which a parameter of one side broadcasts to the result.
  Shape shapeForResult(Value parameter, int side) const {
    if (isa<MatMulOp>(product))
      return Shape(shapeOf(parameter));
    Dim count = glassine::product(shapeOf(parameter));
    if (side == 0 || count == 1)
      return {};
    Shape channels(rankOf(product->getResult(0)) - 1, Dim(1));
    channels.front() = count;
    return channels;
  }

  Value forResult(GraphBuilder &emit, Value parameter, int side) const {
    return emit.reshape(parameter, shapeForResult(parameter, side));
  }

  Value multiply(GraphBuilder &emit) {
    auto bytes = [&](Value x) { return emit.cast(x, widened(dtypeOf(x))); };
    Value input = bytes(left.getInput()), zero = bytes(forResult(emit, left.getZero(), 0));
    if (auto pool = dyn_cast<PoolOp>(product)) {
      // A sum pool is a depthwise convolution with ones.
      Extents shape{*shapeOf(pool)[1].constant(), 1};
      llvm::append_range(shape, pool.getWindow().getSize());
      Constant ones = Constant::of(emit.context(), Tensor::scalar(DType::I8, 1)).broadcast(shape);
      return emit.conv(input, emit.constant(ones), pool.getWindow(), shape.front(),
                       {zero, emit.scalar(DType::I8, 0)});
    }
    Value weights = bytes(right.getInput());
    SmallVector<Value> zeros{zero, bytes(forResult(emit, right.getZero(), 1))};
    auto conv = dyn_cast<ConvOp>(product);
    return conv ? emit.conv(input, weights, conv.getWindow(), conv.getGroups(), zeros)
                : emit.matMul(input, weights, zeros);
  }

  /// The one op that uses the result of `op`, if it has the same shape.
  static Operation *after(Operation *op) {
    Operation *user = op->hasOneUse() ? *op->user_begin() : nullptr;
    return user && isElementwise(user) && user->getBlock() == op->getBlock() &&
                   shapeOf(user->getResult(0)) == shapeOf(op->getResult(0))
               ? user
               : nullptr;
  }

  /// The other operand of the op after `op`, if that applies `fn`.
  static Value partnerIn(Operation *op, ScalarFn fn) {
    Operation *user = after(op);
    return user && functionOf(user) == fn
               ? user->getOperand(user->getOperand(0).getDefiningOp() == op)
               : nullptr;
  }

  /// The op that makes a bias from constants, perhaps under a reshape.
  static DequantizeOp quantizedBias(Value addend) {
    auto reshape = addend.getDefiningOp<ReshapeOp>();
    auto bias = (reshape ? reshape.getInput() : addend).getDefiningOp<DequantizeOp>();
    auto isConstant = [](Value operand) { return unfoldedConstant(operand).has_value(); };
    return bias && llvm::all_of(bias->getOperands(), isConstant) ? bias : nullptr;
  }

  std::optional<Constant> constantFactor() {
    std::optional<Constant> a = unfoldedConstant(left.getScale());
    std::optional<Constant> b = right ? unfoldedConstant(right.getScale()) : std::nullopt;
    if (!a || !b || a->size() != 1)
      return std::nullopt;
    Extents shape = *constantValues(shapeForResult(right.getScale(), 1));
    return Constant::map(ScalarFn::Mul, DType::F32, {a->reshape({}), b->reshape(shape)});
  }

  /// The integers of a bias whose scale is that of the sums. They must leave the sums room.
  std::optional<Constant> takeBias(SmallVector<Operation *> &absorbed) {
    Value addend = partnerIn(last, ScalarFn::Add);
    if (!addend)
      return std::nullopt;
    DequantizeOp bias = quantizedBias(addend);
    std::optional<Constant> factor = constantFactor();
    std::optional<Extents> shape = constantValues(shapeOf(addend));
    auto room = static_cast<double>(INT32_MAX - terms.range().high * largestTerm);
    if (!bias || !factor || !shape || dtypeOf(bias.getInput()) != DType::I32 ||
        shapeOf(bias.getInput()) != shapeOf(bias) || !isAtMost(bias.getInput(), room) ||
        !isAtMost(bias.getZero(), 0))
      return std::nullopt;
    Constant values = *unfoldedConstant(bias.getInput());
    Constant scale = unfoldedConstant(bias.getScale())->broadcast(values.shape()).reshape(*shape);
    Constant isSame = Constant::map(ScalarFn::Equal, DType::Bool, {scale, *factor});
    if (isSame.size() > maxInspectedElements || evaluate(isSame).bytes().contains('\0'))
      return std::nullopt;
    last = after(last);
    absorbed.push_back(last);
    return values.reshape(*shape);
  }

  /// Takes in a `gl.quantize` whose division can join the factor, and returns what leads to it.
  SmallVector<Step> takeStepsToQuantize() {
    using enum ScalarFn;
    SmallVector<Step> steps;
    Operation *end = last;
    // Only one addend, since two that overflow in the division might add up to NaN.
    for (ScalarFn fn : {Add, Max, Min}) {
      Value partner = partnerIn(end, fn);
      if (!partner)
        continue;
      if (!unfoldedConstant(partner) && !quantizedBias(partner))
        return {};
      steps.emplace_back(end = after(end), partner);
    }
    auto quantize = llvm::dyn_cast_if_present<QuantizeOp>(after(end));
    if (!quantize || quantize.getInput().getDefiningOp() != end || !constantFactor() ||
        !isAtMost(left.getScale(), largestScale) || !isAtMost(right.getScale(), largestScale) ||
        !allElements(quantize.getScale(), [](double scale) {
          return 1 / largestScale <= scale && scale <= largestScale;
        }))
      return {};
    last = quantize;
    return steps;
  }

  Operation *product, *last;
  DequantizeOp left, right;
  /// The length of each sum.
  Dim terms;
};
} // namespace

void makeIntegerProducts(mlir::ModuleOp module, const Decisions &decisions) {
  llvm::DenseSet<Operation *> inAttention;
  forEachAttention(module, [&](ArrayRef<Operation *> ops) { inAttention.insert_range(ops); });
  Rewriter rewriter(decisions);
  for (Operation *op :
       llvm::filter_to_vector(opsIn(graphOf(module)), llvm::IsaPred<MatMulOp, ConvOp, PoolOp>)) {
    ProductMatch match(op);
    if (!match.hasQuantizedOperands()) {
      if (!isIntegerProduct(op) && looksQuantized(op))
        decisions.decline(Rewrite::IntegerProduct, op->getLoc(),
                          "not both operands are float32 from integers of at most 8 bits");
      continue;
    }
    StringRef why = inAttention.contains(op) ? "an attention is faster as one kernel, on floats"
                                             : match.obstacle();
    if (why.empty())
      match.rewrite(rewriter);
    else
      decisions.decline(Rewrite::IntegerProduct, op->getLoc(), why);
  }
}

} // namespace glassine
