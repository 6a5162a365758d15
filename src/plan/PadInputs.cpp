#include "ir/GraphBuilder.h"
#include "plan/OpRoles.h"
#include "plan/Passes.h"

namespace glassine {

void padInputs(mlir::ModuleOp module, const Decisions &decisions) {
  for (ConvOp conv : opsIn<ConvOp>(graphOf(module))) {
    WindowAttr window = conv.getWindow();
    if (isChannelwise(conv) || !hasPadding(window) || !hasFewChannels(conv) ||
        !decisions.allow(Rewrite::PadInput, conv.getLoc(), "reads a padded copy of its input"))
      continue;
    mlir::OpBuilder builder(conv);
    GraphBuilder emit(builder, mergeNodes(conv.getContext(), conv.getLoc()));
    Shape before{0, 0}, after{0, 0}, none(window.getSize().size(), Dim(0));
    llvm::append_range(before, window.getBefore());
    llvm::append_range(after, window.getAfter());
    conv.getInputMutable().set(
        emit.pad(conv.getInput(), emit.scalar(dtypeOf(conv), 0), before, after));
    conv.setWindowAttr(WindowAttr::get(conv.getContext(), window.getSize(), window.getStrides(),
                                       window.getDilations(), none, none));
  }
}

} // namespace glassine
