#include "codegen/GenerateLoops.h"

#include "codegen/emit/Upstream.h"
#include "codegen/generators/Generators.h"
#include "codegen/lower/ExpandMath.h"
#include "ir/LoopOps.h"
#include "plan/OpRoles.h"
#include "plan/Work.h"
#include "support/Progress.h"

namespace glassine {

void loadDialects(MLIRContext &context) {
  context.loadDialect<GlDialect, arith::ArithDialect, func::FuncDialect, math::MathDialect,
                      scf::SCFDialect, vector::VectorDialect>();
}

static StringRef handicapOf(KernelOp kernel, func::FuncOp function) {
  if (llvm::all_of(*kernel.getBody(), [](Operation &op) { return isa<LoadOp, StoreOp>(op); }))
    return "a copy, for another layout or a concatenation";
  bool hasVectors = false, callsLibrary = false, isScattered = false;
  function.walk([&](Operation *op) {
    callsLibrary |= callsCLibrary(op);
    if (auto write = dyn_cast<WriteOp>(op)) {
      hasVectors |= Emitter::widthOf(write.getValue()) > 1;
      isScattered |= write.getStride() != nullptr;
    }
    if (auto read = dyn_cast<ReadOp>(op)) {
      hasVectors |= Emitter::widthOf(read) > 1;
      isScattered |= read.getShift() != nullptr;
    }
  });
  return !hasVectors    ? "scalar loops"
         : callsLibrary ? "a call to the C library for each element"
         : isScattered  ? "scattered loads or stores"
                        : "";
}

static void generate(KernelOp op, const Target &target) {
  mlir::OpBuilder builder(op);
  auto function =
      func::FuncOp::create(builder, op.getLoc(), op.getSymName(), builder.getFunctionType({}, {}));
  mlir::Block *entry = function.addEntryBlock();
  Kernel kernel(op, entry, target);
  if (kernel.anchor)
    kernel.emit.origin = kernel.anchor->getLoc();

  if (!kernel.anchor)
    generatePointwise(kernel);
  else if (isAttention(op))
    generateAttention(kernel);
  else if (std::optional<int64_t> side = op.getWinograd())
    generateWinograd(kernel, *side);
  else if (isa<ScanOp>(kernel.anchor))
    generateScan(kernel);
  else if (isa<ScatterOp>(kernel.anchor))
    generateScatter(kernel);
  else if (isRowwise(kernel.anchor))
    generateRowwise(kernel);
  else if (isChannelwise(kernel.anchor))
    generateChannelwise(kernel);
  else
    generateContraction(kernel);

  kernel.emit.make<func::ReturnOp>();
  eraseUnusedOps(function);
  MLIRContext *context = op.getContext();
  function.setType(builder.getFunctionType(entry->getArgumentTypes(), {}));
  function->setAttr(symbolsAttrName, DimsAttr::get(context, kernel.emit.symbols()));
  function->setAttr(tasksAttrName, DimAttr::get(context, kernel.tasks()));
  function->setAttr(scratchAttrName, DimAttr::get(context, kernel.scratchBytes()));
  Work work = workOf(op);
  function->setAttr(opAttrName, builder.getStringAttr(onnxOpOf(op)));
  function->setAttr(operationsAttrName, DimAttr::get(context, work.operations));
  function->setAttr(bytesAttrName, DimAttr::get(context, work.bytes));
  function->setAttr(handicapAttrName, builder.getStringAttr(handicapOf(op, function)));
  op.erase();
}

void generateLoops(mlir::ModuleOp module, const Target &target) {
  for (KernelOp kernel : llvm::make_early_inc_range(module.getOps<KernelOp>())) {
    tick();
    generate(kernel, target);
  }
}

} // namespace glassine
