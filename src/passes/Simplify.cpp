#include "interp/ConstantReader.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"
#include "support/Error.h"

namespace glassine {

/// The float values that become integers after only elementwise ops and moves. They may well be a
/// size or an index, which a different rounding would change by a whole step.
static llvm::DenseSet<Value> valuesThatBecomeIntegers(GraphOp graph) {
  llvm::DenseSet<Value> values;
  std::vector<Operation *> ops = opsIn(graph);
  for (Operation *op : llvm::reverse(ops)) {
    if (!isElementwise(op) &&
        !isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, ConcatOp, GatherOp>(op))
      continue;
    Value result = op->getResult(0);
    if (isInteger(dtypeOf(result)) || values.contains(result))
      for (Value operand : op->getOperands())
        if (isFloat(dtypeOf(operand)))
          values.insert(operand);
  }
  return values;
}

/// The float values in which the sign of a zero may decide a result, as it does in 1 / x.
static llvm::DenseSet<Value> valuesWhoseZerosHaveSigns(GraphOp graph) {
  using enum ScalarFn;
  llvm::DenseSet<Value> values;
  std::vector<Operation *> ops = opsIn(graph);
  for (Operation *op : llvm::reverse(ops)) {
    auto map = dyn_cast<MapOp>(op);
    // The results of these ops are the same for +0 and for -0.
    if (isa<MatMulOp, BlockMatMulOp, ConvOp, SoftmaxOp>(op) ||
        (map && llvm::is_contained({Abs, Exp}, map.getFn())))
      continue;
    if (isFlow(op) || isa<YieldOp>(op) || (map && map.getFn() == BitCast) ||
        llvm::any_of(op->getResults(), [&](Value result) { return values.contains(result); }))
      values.insert_range(op->getOperands());
    else if (auto quantize = dyn_cast<QuantizeOp>(op))
      values.insert(quantize.getScale());
    else if (map && (map.getFn() == Div || map.getFn() == Pow))
      values.insert(op->getOperand(map.getFn() == Div ? 1 : 0));
  }
  return values;
}

/// Whether `(x fn first) fn second` does more than one step with both constants would. Factors on
/// either side of 1 may overflow or vanish on the way, and `x + 2^23 - 2^23` rounds to an integer.
static bool doublesBack(ScalarFn fn, const Tensor &first, const Tensor &second) {
  constexpr double largeAddend = 1024;
  for (int64_t i = 0; i < first.size(); ++i) {
    double a = first.floatAt(i), b = second.floatAt(i);
    if (fn == ScalarFn::Mul ? (std::abs(a) - 1) * (std::abs(b) - 1) < 0
                            : std::abs(a) >= largeAddend && a * b < 0)
      return true;
  }
  return false;
}

/// Whether merged float constants keep about the precision that they had apart.
static bool isWellScaled(const Tensor &merged, const Tensor &first, const Tensor &second) {
  auto isOrdinary = [&](double x) {
    return merged.dtype() == DType::F32 ? std::isnormal(static_cast<float>(x)) : std::isnormal(x);
  };
  for (int64_t i = 0; i < merged.size(); ++i)
    if (!isOrdinary(merged.floatAt(i)) && (first.floatAt(i) != 0 || second.floatAt(i) != 0))
      return false;
  return true;
}

namespace {
class Simplifier {
public:
  Simplifier(GraphOp graph, const Decisions &decisions)
      : rewriter(decisions), exact(valuesThatBecomeIntegers(graph)),
        signedZeros(valuesWhoseZerosHaveSigns(graph)) {}

  /// Operands have been visited, so one rule for each op is enough to collapse a whole chain.
  void visit(Operation *op) {
    if (auto transpose = dyn_cast<TransposeOp>(op))
      return mergeTransposes(transpose);
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      return mergeReshapes(reshape);
    if (!zeroPointsOf(op).empty())
      return shareZeroPoint(op);
    if (auto product = dyn_cast<MatMulOp>(op))
      return shapeOf(product).back() == 1 ? sumRows(product) : scaleProduct(product);
    auto map = dyn_cast<MapOp>(op);
    if (!map || map.getInputs().size() != 2 || dropIdentity(map))
      return;
    if (map.getFn() == ScalarFn::Pow)
      expandPower(map);
    else if (Value merged = exact.contains(map) ? nullptr : mergeConstants(map))
      dropIdentity(merged.getDefiningOp<MapOp>());
  }

private:
  /// x + 0, 0 + x, x - 0, x * 1, 1 * x, x / 1, x ^ 1  ->  x
  Value dropIdentity(MapOp op) {
    using enum ScalarFn;
    ScalarFn fn = op.getFn();
    if (!llvm::is_contained({Add, Sub, Mul, Div, Pow}, fn))
      return nullptr;
    // -0 + 0 is +0.
    if ((fn == Add || fn == Sub) && isFloat(dtypeOf(op)) && signedZeros.contains(op))
      return nullptr;
    int neutral = fn == Add || fn == Sub ? 0 : 1;
    for (int side : {1, 0}) {
      Value x = op.getInputs()[1 - side];
      if ((side == 1 || fn == Add || fn == Mul) && uniformValue(op.getInputs()[side]) == neutral)
        return rewriter.replace(
            Rewrite::Identity, op, {},
            format("{0} with {1} changes nothing", stringifyScalarFn(fn), neutral),
            [&](GraphBuilder &emit) { return emit.broadcast(x, shapeOf(op)); });
    }
    return nullptr;
  }

  /// Symmetric weights have a zero point for each column, all of them equal.
  void shareZeroPoint(Operation *product) {
    SmallVector<Value> operands(product->getOperands());
    std::optional<double> zero = uniformValue(operands.back());
    if (!zero || rankOf(operands.back()) == 0)
      return;
    rewriter.replace(Rewrite::MergeConstants, product, {}, "one zero point serves all columns",
                     [&](GraphBuilder &emit) {
                       operands.back() = emit.scalar(dtypeOf(operands.back()), *zero);
                       return cloneAs(product, operands, shapeOf(product->getResult(0)), DType::I32,
                                      product);
                     });
  }

  /// x ^ 2  ->  x * x,  x ^ 3  ->  x * x * x
  void expandPower(MapOp op) {
    Value x = op.getInputs()[0];
    std::optional<double> exponent = uniformValue(op.getInputs()[1]);
    // A square is rounded once either way.
    if (exponent != 2 && (exponent != 3 || !mayRegroup(dtypeOf(x)) || exact.contains(op)))
      return;
    rewriter.replace(Rewrite::SmallPower, op, {}, "multiplies instead", [&](GraphBuilder &emit) {
      Value square = emit.map(ScalarFn::Mul, {x, x});
      return emit.broadcast(exponent == 2 ? square : emit.map(ScalarFn::Mul, {square, x}),
                            shapeOf(op));
    });
  }

  /// `x + constant` or `x * constant`.
  struct Link {
    ScalarFn fn;
    Value x;
    Constant constant;
  };

  static std::optional<Link> asLink(MapOp op) {
    if (!op)
      return std::nullopt;
    if (op.getFn() == ScalarFn::Sub) {
      if (std::optional<Constant> subtracted = Constant::of(op.getInputs()[1]))
        return Link{ScalarFn::Add, op.getInputs()[0],
                    Constant::map(ScalarFn::Neg, dtypeOf(op), *subtracted)};
    } else if (op.getFn() == ScalarFn::Add || op.getFn() == ScalarFn::Mul) {
      if (auto parts = splitConstant(op))
        return Link{op.getFn(), parts->first, *Constant::of(parts->second)};
    }
    return std::nullopt;
  }

  /// (x + a) + b  ->  x + (a + b),  (x * a) * b  ->  x * (a * b)
  Value mergeConstants(MapOp op) {
    std::optional<Link> outer = asLink(op);
    auto innerOp = outer ? outer->x.getDefiningOp<MapOp>() : nullptr;
    std::optional<Link> inner = asLink(innerOp);
    if (!inner || inner->fn != outer->fn || !innerOp->hasOneUse() ||
        !rewriter.decisions.isEnabled(Rewrite::MergeConstants))
      return nullptr;
    auto decline = [&](StringRef why) {
      rewriter.decisions.decline(Rewrite::MergeConstants, op.getLoc(), why);
      return Value();
    };
    if (!mayRegroup(dtypeOf(op)))
      return decline("each 16-bit result is rounded as written");
    Constant merged = Constant::map(outer->fn, dtypeOf(op), {inner->constant, outer->constant});
    Constant distinct = merged.withoutBroadcast();
    Constant a = inner->constant.withoutBroadcast(), b = outer->constant.withoutBroadcast();
    if (distinct.size() > std::min(std::max(a.size(), b.size()), maxInspectedElements))
      return decline("the merged constant would be too large");
    Tensor values = evaluate(distinct);
    if (isFloat(dtypeOf(op))) {
      Tensor first = evaluate(a.broadcast(values.shape()));
      Tensor second = evaluate(b.broadcast(values.shape()));
      if (!isWellScaled(values, first, second))
        return decline("the merged constant would not be finite and normal");
      if (doublesBack(outer->fn, first, second))
        return decline("the step between may overflow, or round on purpose");
    }
    bool hasSignedZeros = signedZeros.contains(op);
    Value result =
        rewriter.replace(Rewrite::MergeConstants, op, innerOp.getOperation(),
                         "shares one merged constant", [&](GraphBuilder &emit) {
                           Value constant = emit.constant(
                               Constant::of(op.getContext(), values).broadcast(merged.shape()));
                           return emit.map(outer->fn, {inner->x, constant});
                         });
    if (result && hasSignedZeros)
      signedZeros.insert(result);
    return result;
  }

  /// A product keeps columns in its lanes, so one column would leave all but one of them idle.
  void sumRows(MatMulOp op) {
    constexpr int64_t shortestRow = 8;
    if (!isFloat(dtypeOf(op)) || !mayRegroup(dtypeOf(op)) ||
        provablyAtMost(shapeOf(op.getLhs()).back(), shortestRow))
      return;
    rewriter.replace(Rewrite::SumRows, op, {}, "the product with one column is a sum along rows",
                     [&](GraphBuilder &emit) {
                       Shape row(shapeOf(op.getRhs()));
                       std::swap(row.end()[-1], row.end()[-2]);
                       Value terms =
                           emit.map(ScalarFn::Mul, {op.getLhs(), emit.reshape(op.getRhs(), row)});
                       return emit.reduce(Reduction::Sum, terms, rankOf(op) - 1);
                     });
  }

  /// (a * s) (b * t)  ->  (a b) * (s * t), as PyTorch scales queries and keys
  void scaleProduct(MatMulOp op) {
    if (!isFloat(dtypeOf(op)) || !mayRegroup(dtypeOf(op)) || Constant::of(op.getRhs()))
      return;
    SmallVector<Value> operands(op->getOperands());
    SmallVector<Operation *> scalings;
    // Attention with heads of 256 scales by 1/16. This is a little less, to allow for rounding.
    constexpr double leastMovedScale = 0.062;
    double scale = 1;
    for (Value &operand : operands) {
      MapOp scaling = operand.hasOneUse() ? matchMap(operand, ScalarFn::Mul) : nullptr;
      auto parts = scaling ? splitConstant(scaling) : std::nullopt;
      std::optional<double> factor = parts ? uniformValue(parts->second) : std::nullopt;
      // A small factor may be what keeps the sums in range, and a large one may overflow its
      // operand.
      if (!factor || !(std::abs(*factor) <= 1 && std::abs(scale * *factor) >= leastMovedScale) ||
          parts->first.getType() != operand.getType())
        continue;
      scale *= *factor;
      scalings.push_back(scaling);
      operand = parts->first;
    }
    if (scalings.empty())
      return;
    Location own = mergeNodes(op.getContext(), op.getLoc());
    rewriter.replace(Rewrite::ScaleProduct, op, scalings,
                     "the product is scaled instead of its operands", [&](GraphBuilder &emit) {
                       Value product = emit.matMul(operands[0], operands[1]);
                       product.setLoc(own);
                       return emit.map(ScalarFn::Mul,
                                       {product, emit.scalar(dtypeOf(product), scale)});
                     });
  }

  /// Dynamo transposes keys with their leading axes flattened, which could only be done on a copy.
  void dropReshapesAround(ReshapeOp op, TransposeOp transpose) {
    auto before = transpose.getInput().getDefiningOp<ReshapeOp>();
    ArrayRef<int64_t> order = transpose.getPermutation();
    if (!before || order.empty() || order.front() != 0)
      return;
    size_t moved = order.size() - 1;
    ArrayRef<Dim> source = shapeOf(before.getInput());
    if (source.size() <= moved || source.take_back(moved) != shapeOf(before).drop_front())
      return;
    Axes whole = axisRange(0, static_cast<int64_t>(source.size() - moved));
    for (int64_t axis : order.drop_front())
      whole.push_back(axis + static_cast<int64_t>(source.size() - order.size()));
    if (ArrayRef(permute(source, whole)) == shapeOf(op))
      rewriter.replace(Rewrite::MergeReshapes, op, {before, transpose},
                       "the reshapes around the transpose cancel", [&](GraphBuilder &emit) {
                         return emit.transpose(before.getInput(), whole);
                       });
  }

  void mergeTransposes(TransposeOp op) {
    auto inner = op.getInput().getDefiningOp<TransposeOp>();
    if (!inner)
      return;
    Axes merged = permute(inner.getPermutation(), op.getPermutation());
    rewriter.replace(Rewrite::MergeTransposes, op, inner.getOperation(),
                     llvm::is_sorted(merged) ? "the transposes cancel"
                                             : "the transposes become one",
                     [&](GraphBuilder &emit) { return emit.transpose(inner.getInput(), merged); });
  }

  void mergeReshapes(ReshapeOp op) {
    if (auto transpose = op.getInput().getDefiningOp<TransposeOp>())
      return dropReshapesAround(op, transpose);
    auto inner = op.getInput().getDefiningOp<ReshapeOp>();
    if (!inner)
      return;
    rewriter.replace(Rewrite::MergeReshapes, op, inner.getOperation(),
                     inner.getInput().getType() == op.getType() ? "the reshapes cancel"
                                                                : "the reshapes become one",
                     [&](GraphBuilder &emit) {
                       return emit.reshape(inner.getInput(), shapeOf(op),
                                           op.getSameAxes() && inner.getSameAxes());
                     });
  }

  Rewriter rewriter;
  llvm::DenseSet<Value> exact, signedZeros;
};
} // namespace

void simplify(mlir::ModuleOp module, const Decisions &decisions) {
  Simplifier simplifier(graphOf(module), decisions);
  forEachOp(module, [&](Operation *op) { simplifier.visit(op); });
}

} // namespace glassine
