#include "interp/ConstantReader.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

/// Folding a scale changes the size of the sums by that factor, and so which of them overflow. With
/// this bound, only sums at the very edge of their type's range can differ.
constexpr double greatestFoldedScale = 256;

namespace {
/// `conv * scale + shift`, for the ops that follow a convolution.
struct Affine {
  explicit Affine(ConvOp conv, int64_t channels)
      : scale(channels, 1), shift(channels, 0), ops{conv} {}

  /// Takes in the only user of the last op, if it adds or multiplies by a number per channel.
  bool extend() {
    using enum ScalarFn;
    Value current = ops.back()->getResult(0);
    auto user = current.hasOneUse() ? dyn_cast<MapOp>(*current.user_begin()) : nullptr;
    if (!user || user.getType() != current.getType() ||
        !llvm::is_contained({Add, Sub, Mul, Div}, user.getFn()))
      return false;
    ScalarFn fn = user.getFn();
    bool isFirst = user.getInputs()[0] == current;
    std::optional<Tensor> values = distinctElements(user.getInputs()[isFirst ? 1 : 0]);
    if (!values || (!isFirst && fn != Add && fn != Mul) || !isPerChannel(*values, rankOf(current)))
      return false;
    for (auto [channel, factor, addend] : llvm::enumerate(scale, shift)) {
      double value = values->floatAt(values->size() == 1 ? 0 : static_cast<int64_t>(channel));
      if (fn == Add || fn == Sub) {
        addend += fn == Add ? value : -value;
      } else {
        factor *= fn == Mul ? value : 1 / value;
        addend *= fn == Mul ? value : 1 / value;
      }
      isModerate &= std::abs(std::log(std::abs(factor))) <= std::log(greatestFoldedScale);
    }
    scales |= fn == Mul || fn == Div;
    ops.push_back(user);
    return true;
  }

  bool isPerChannel(const Tensor &values, int64_t rank) const {
    int64_t axis = values.rank() - rank + 1;
    return values.size() == 1 || (axis >= 0 && values.size() == values.shape()[axis]);
  }

  std::vector<double> scale, shift;
  SmallVector<Operation *> ops;
  bool scales = false;
  /// Whether every channel's scale has stayed near enough to 1, after each of the ops.
  bool isModerate = true;
};
} // namespace

/// The values, with the shape [channels, 1, ...] of `rank` axes.
static Constant perChannel(MLIRContext *context, ArrayRef<double> values, DType dtype,
                           int64_t rank) {
  Extents shape(rank, 1);
  shape.front() = std::ssize(values);
  Tensor tensor = dtype == DType::F64 ? Tensor::of(shape, values)
                                      : Tensor::of<float>(shape, SmallVector<float>(values));
  return Constant::of(context, tensor);
}

/// Whether no weight can overflow when it is scaled.
template <typename T>
static bool hasHeadroom(const Constant &weights) {
  T largest = 0;
  streamRecipe(weights.withoutBroadcast().recipe(), [&](StringRef bytes) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
      T weight = 0;
      std::memcpy(&weight, bytes.data() + at, sizeof weight);
      largest = std::max(largest, std::abs(weight));
    }
  });
  return largest <= std::numeric_limits<T>::max() / greatestFoldedScale;
}

/// Why the chain cannot be folded, or nothing.
static StringRef obstacle(ConvOp conv, const Affine &affine, int64_t growthLimit) {
  std::optional<Constant> weights = Constant::of(conv.getWeights());
  auto fits = [](double value) { return std::isfinite(static_cast<float>(value)); };
  if (!weights)
    return "the weights are not constant";
  if (!mayRegroup(dtypeOf(conv)))
    return "each 16-bit result is rounded as written";
  if (!llvm::all_of(affine.scale, fits) || !llvm::all_of(affine.shift, fits))
    return "a scale or shift is not finite";
  if (!conv.getWeights().hasOneUse() && weights->size() * byteWidth(weights->dtype()) > growthLimit)
    return "the weights are shared, and too large to store twice";
  if (!affine.isModerate)
    return "a scale is so far from 1 that other sums might overflow";
  if (!(dtypeOf(conv) == DType::F64 ? hasHeadroom<double> : hasHeadroom<float>)(*weights))
    return "a scaled weight might overflow";
  return "";
}

void foldBatchNorm(mlir::ModuleOp module, const Decisions &decisions, int64_t growthLimit) {
  Rewriter rewriter(decisions);
  for (ConvOp conv : opsIn<ConvOp>(graphOf(module))) {
    std::optional<int64_t> channels = shapeOf(conv)[1].constant();
    if (!channels || *channels > maxInspectedElements || !isFloat(dtypeOf(conv)))
      continue;
    Affine affine(conv, *channels);
    while (affine.extend()) {
    }
    if (!affine.scales)
      continue;
    Operation *root = affine.ops.back();
    if (StringRef why = obstacle(conv, affine, growthLimit); !why.empty()) {
      decisions.decline(Rewrite::FoldBatchNorm, root->getLoc(), why);
      continue;
    }
    rewriter.replace(
        Rewrite::FoldBatchNorm, root, affine.ops, "scale and shift are folded into the weights",
        [&](GraphBuilder &emit) {
          DType dtype = dtypeOf(conv);
          Constant scale = perChannel(emit.context(), affine.scale, dtype, rankOf(conv));
          Constant shift = perChannel(emit.context(), affine.shift, dtype, rankOf(conv) - 1);
          Value weights = emit.constant(
              Constant::map(ScalarFn::Mul, dtype, {*Constant::of(conv.getWeights()), scale}));
          Value scaled = emit.conv(conv.getInput(), weights, conv.getWindow(), conv.getGroups());
          return emit.map(ScalarFn::Add, {scaled, emit.constant(shift)});
        });
  }
}

} // namespace glassine
