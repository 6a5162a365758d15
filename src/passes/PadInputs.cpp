#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

static Value paddedInput(GraphBuilder &emit, ConvOp conv) {
  Shape before{0, 0}, after{0, 0};
  llvm::append_range(before, conv.getWindow().getBefore());
  llvm::append_range(after, conv.getWindow().getAfter());
  Value input = conv.getInput();
  if (!isIntegerProduct(conv))
    return emit.pad(input, emit.scalar(dtypeOf(input), 0), before, after);
  // An image that is about to be quantised is padded in the same loop, since 0 gives the zero
  // point.
  auto quantize = input.getDefiningOp<QuantizeOp>();
  Value zero = conv.getZeros().front();
  if (!quantize || !quantize->hasOneUse() || quantize.getInput().getDefiningOp() ||
      quantize.getZero() != zero || !isPerTensor(quantize) ||
      !allElements(quantize.getScale(), [](double scale) { return scale > 0; }))
    return emit.pad(input, zero, before, after);
  Value image = emit.pad(quantize.getInput(), emit.scalar(DType::F32, 0), before, after);
  return cloneAs(quantize, {image, quantize.getScale(), zero}, shapeOf(image), dtypeOf(zero), conv);
}

static Value convolvePadded(GraphBuilder &emit, ConvOp conv) {
  WindowAttr window = conv.getWindow();
  Shape none(window.getSize().size(), Dim(0));
  return emit.conv(paddedInput(emit, conv), conv.getWeights(),
                   WindowAttr::get(conv.getContext(), window.getSize(), window.getStrides(),
                                   window.getDilations(), none, none),
                   conv.getGroups(), llvm::to_vector_of<Value>(conv.getZeros()));
}

void padInputs(mlir::ModuleOp module, const Decisions &decisions) {
  forEachOp(module, [&](Operation *op) {
    auto conv = dyn_cast<ConvOp>(op);
    if (conv && !isChannelwise(conv) && !hasSmallGroups(conv) && hasPadding(conv.getWindow()) &&
        hasFewChannels(conv))
      Rewriter(decisions).replace(Rewrite::PadInput, conv, {}, "reads a padded copy of its input",
                                  [&](GraphBuilder &emit) { return convolvePadded(emit, conv); });
  });
}

} // namespace glassine
