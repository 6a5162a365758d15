#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

namespace {
/// Matches, with `d` either `x` or `x - mean(x)`:
///   d / sqrt(mean(d * d) + epsilon)   or   d * (1 / sqrt(mean(d * d) + epsilon))
struct NormMatcher {
  bool match(MapOp root) {
    if (root.getFn() == ScalarFn::Div)
      return matchQuotient(root.getInputs()[0], root.getInputs()[1]);
    if (root.getFn() != ScalarFn::Mul)
      return false;
    for (int side : {0, 1}) {
      ops.clear();
      MapOp reciprocal = take(root.getInputs()[side], ScalarFn::Div);
      if (reciprocal && uniformValue(reciprocal.getInputs()[0]) == 1 &&
          matchQuotient(root.getInputs()[1 - side], reciprocal.getInputs()[1]))
        return true;
    }
    return false;
  }

  bool matchQuotient(Value deviation, Value spread) {
    MapOp root = take(spread, ScalarFn::Sqrt);
    MapOp sum = root ? take(root.getInputs()[0], ScalarFn::Add) : nullptr;
    auto terms = sum ? splitConstant(sum) : std::nullopt;
    ReduceOp variance = terms ? takeMean(terms->first) : nullptr;
    std::optional<double> addend = variance ? uniformValue(terms->second) : std::nullopt;
    if (!addend || !isSquareOf(variance.getInput(), deviation))
      return false;
    epsilon = *addend;
    axes = variance.getAxes();
    input = deviation;
    if (MapOp difference = matchMap(deviation, ScalarFn::Sub)) {
      Value x = difference.getInputs()[0];
      auto mean = difference.getInputs()[1].getDefiningOp<ReduceOp>();
      centered = mean && mean.getKind() == Reduction::Mean && mean.getInput() == x &&
                 mean.getAxes() == axes;
      if (centered) {
        input = x;
        ops.append({difference, mean});
      }
    }
    return true;
  }

  bool isSquareOf(Value square, Value x) {
    if (MapOp power = take(square, ScalarFn::Pow))
      return power.getInputs()[0] == x && uniformValue(power.getInputs()[1]) == 2 &&
             shapeOf(square) == shapeOf(x);
    MapOp product = take(square, ScalarFn::Mul);
    return product && product.getInputs()[0] == x && product.getInputs()[1] == x;
  }

  MapOp take(Value value, ScalarFn fn) {
    MapOp map = matchMap(value, fn);
    if (map)
      ops.push_back(map);
    return map;
  }

  ReduceOp takeMean(Value value) {
    auto reduce = value.getDefiningOp<ReduceOp>();
    if (!reduce || reduce.getKind() != Reduction::Mean)
      return nullptr;
    ops.push_back(reduce);
    return reduce;
  }

  Value input;
  ArrayRef<int64_t> axes;
  double epsilon = 0;
  bool centered = false;
  SmallVector<Operation *> ops;
};
} // namespace

void recognizeNorms(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    auto root = dyn_cast<MapOp>(op);
    NormMatcher norm;
    if (!root || !norm.match(root) || norm.input.getType() != root.getType())
      return;
    bool isStepwise = !mayRegroup(dtypeOf(root));
    rewriter.replace(
        Rewrite::RecognizeNorm, op, norm.ops,
        norm.centered ? "is part of a layer norm" : "is part of an RMS norm",
        [&](GraphBuilder &emit) {
          auto fused =
              emit.norm(norm.input, norm.axes, norm.epsilon, norm.centered).getDefiningOp<NormOp>();
          fused.setStepwise(isStepwise);
          fused.setReciprocal(isStepwise && root.getFn() == ScalarFn::Mul);
          return fused.getResult();
        });
  });
}

} // namespace glassine
