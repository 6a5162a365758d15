// A `recognize-gelu`, or a backend, that goes wrong in the way that $FAULT names. The product has
// no such switch.

#include "WrongRewrites.h"

#include "codegen/lower/Backend.h"
#include "ir/ops/GraphOps.h"
#include "passes/Passes.h"
#include "support/Error.h"

#include <csignal>
#include <cstdlib>
#include <dlfcn.h>

namespace glassine {

static int descend(const volatile int *depth) {
  volatile int next = *depth + 1;
  return next < 0 ? 0 : descend(&next) + next;
}

void recognizeGelu(mlir::ModuleOp module, const Decisions &decisions) {
  StringRef fault = std::getenv("FAULT");
  if (fault.consume_front("wrong-"))
    return rewriteWrongly(fault, module, decisions);
  if (fault == "throw")
    throw InternalError("a deliberate fault");
  // As a builder does that is given operands that do not fit.
  if (fault == "refuse")
    throw ModelError("element types differ");
  if (fault == "backend")
    return;

  // Every other fault leaves the IR invalid, which the reproducer must not be.
  mlir::Block &body = graphOf(module).getBodyRegion().front();
  body.getArgument(0).setType(
      BufferType::get(body.getArgument(0).getLoc()->getContext(), DType::I8));
  if (fault == "segv")
    std::raise(SIGSEGV);
  if (fault == "abort")
    std::abort();
  if (int depth = 0; fault == "overflow")
    descend(&depth);
}

std::vector<std::string> compileKernels(mlir::ModuleOp module, const Target &target) {
  if (StringRef(std::getenv("FAULT")) == "backend")
    throw ModelError("a deliberate refusal");
  Dl_info symbol = {};
  dladdr(reinterpret_cast<void *>(compileKernels), &symbol);
  return reinterpret_cast<decltype(&compileKernels)>(dlsym(RTLD_NEXT, symbol.dli_sname))(module,
                                                                                         target);
}

} // namespace glassine
