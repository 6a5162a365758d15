#include "codegen/GenerateLoops.h"

#include "codegen/emit/Upstream.h"
#include "codegen/generators/common/Generator.h"
#include "codegen/lower/ExpandMath.h"
#include "ir/ScalarFn.h"
#include "ir/ops/LoopOps.h"
#include "ir/ops/Work.h"
#include "support/Error.h"
#include "support/Progress.h"

namespace glassine {

void loadDialects(MLIRContext &context) {
  context.loadDialect<GlDialect, ScheduleDialect, arith::ArithDialect, func::FuncDialect,
                      math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
}

/// What the code shows of why the kernel will be far from the limits of the machine, if anything.
static std::string causeOfSlowness(KernelOp kernel, func::FuncOp function,
                                   const Generator &generator) {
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
  if (!hasVectors || callsLibrary || isScattered)
    return !hasVectors    ? "scalar loops"
           : callsLibrary ? "a call to the C library for each element"
                          : "scattered loads or stores";
  std::string own = generator.handicap();
  bool hasFunctions =
      llvm::any_of(kernel.getOps<MapOp>(), [](MapOp op) { return isExpensive(op.getFn()); });
  return own.empty() && hasFunctions ? "functions such as exp, which count as one operation" : own;
}

/// The `shapes` of a `glassine_step`. A kernel with no anchor has only that of its loops.
static Shape shapesOf(const Kernel &kernel) {
  SmallVector<ArrayRef<Dim>> shapes{kernel.shape};
  if (Operation *op = kernel.anchor) {
    shapes = llvm::map_to_vector(op->getOperands().take_front(kernel.has<AttentionOp>() ? 3 : 2),
                                 [](Value operand) { return shapeOf(operand); });
    shapes.push_back(shapeOf(op->getResult(0)));
  }
  Shape numbers;
  for (ArrayRef<Dim> shape : shapes) {
    numbers.push_back(std::ssize(shape));
    llvm::append_range(numbers, shape);
  }
  return numbers;
}

static std::unique_ptr<Generator> generatorFor(Kernel &kernel) {
#define GLASSINE_KIND(Name)                                                                        \
  if (auto schedule = dyn_cast<Name##Schedule>(kernel.op.getSchedule()))                           \
    return makeGenerator(kernel, schedule);
#include "plan/kinds/Kinds.def"
  throw InternalError("a schedule is not among the kinds of kernel");
}

/// Emits the loop over the units of the tasks that a call is given. Returns the number of tasks.
static Dim emitTasks(Kernel &kernel, Generator &generator) {
  Emitter &emit = kernel.emit;
  Dim units = generator.unitCount(), grain = kernel.op.getSchedule().getGrain();
  Index end = kernel.endTask * emit.dim(grain), first = kernel.firstTask * emit.dim(grain);
  generator.emitUnits(first, grain == 1 ? end : min(end, emit.dim(units)));
  return ceilDiv(units, grain);
}

static void generate(KernelOp op) {
  mlir::OpBuilder builder(op);
  auto function =
      func::FuncOp::create(builder, op.getLoc(), op.getSymName(), builder.getFunctionType({}, {}));
  mlir::Block *entry = function.addEntryBlock();
  Kernel kernel(op, entry);
  if (kernel.anchor)
    kernel.emit.origin = kernel.anchor->getLoc();
  std::unique_ptr<Generator> generator = generatorFor(kernel);
  Dim tasks = emitTasks(kernel, *generator);
  kernel.storeExtremes();
  kernel.emit.make<func::ReturnOp>();
  eraseUnusedOps(function);
  MLIRContext *context = op.getContext();
  function.setType(builder.getFunctionType(entry->getArgumentTypes(), {}));
  function->setAttr(symbolsAttrName, DimsAttr::get(context, kernel.emit.symbols()));
  function->setAttr(tasksAttrName, DimAttr::get(context, tasks));
  function->setAttr(scratchAttrName, DimAttr::get(context, kernel.scratchBytes()));
  if (Shape barriers = generator->barriers(); !barriers.empty()) {
    function->setAttr(barriersAttrName, DimsAttr::get(context, barriers));
    function->setAttr(sharedAttrName, DimAttr::get(context, kernel.sharedBytes()));
  }
  Work work = workOf(op);
  function->setAttr(opAttrName, builder.getStringAttr(onnxOpOf(op)));
  function->setAttr(operationsAttrName, DimAttr::get(context, work.operations));
  function->setAttr(integerOperationsAttrName, DimAttr::get(context, work.integerOperations));
  function->setAttr(bytesAttrName, DimAttr::get(context, work.bytes));
  function->setAttr(shapesAttrName, DimsAttr::get(context, shapesOf(kernel)));
  function->setAttr(handicapAttrName,
                    builder.getStringAttr(causeOfSlowness(op, function, *generator)));
  if (std::optional<Rewrite> rewrite = generator->approximation())
    function->setAttr(approximationAttrName, builder.getStringAttr(nameOf(*rewrite)));
  op.erase();
}

void generateLoops(mlir::ModuleOp module) {
  for (KernelOp kernel : llvm::make_early_inc_range(module.getOps<KernelOp>())) {
    tick();
    generate(kernel);
  }
}

} // namespace glassine
