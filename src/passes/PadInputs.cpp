#include "ir/ops/OpRoles.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

static Value convolvePadded(GraphBuilder &emit, ConvOp conv) {
  WindowAttr window = conv.getWindow();
  Shape before{0, 0}, after{0, 0}, none(window.getSize().size(), Dim(0));
  llvm::append_range(before, window.getBefore());
  llvm::append_range(after, window.getAfter());
  Value padded = emit.pad(conv.getInput(), emit.scalar(dtypeOf(conv), 0), before, after);
  return emit.conv(padded, conv.getWeights(),
                   WindowAttr::get(conv.getContext(), window.getSize(), window.getStrides(),
                                   window.getDilations(), none, none),
                   conv.getGroups());
}

void padInputs(mlir::ModuleOp module, const Decisions &decisions) {
  forEachOp(module, [&](Operation *op) {
    auto conv = dyn_cast<ConvOp>(op);
    if (conv && !isChannelwise(conv) && hasPadding(conv.getWindow()) && hasFewChannels(conv))
      Rewriter(decisions).replace(Rewrite::PadInput, conv, {}, "reads a padded copy of its input",
                                  [&](GraphBuilder &emit) { return convolvePadded(emit, conv); });
  });
}

} // namespace glassine
