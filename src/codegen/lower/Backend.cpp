#include "codegen/lower/Backend.h"

#include "codegen/GenerateLoops.h"
#include "codegen/lower/ToLLVM.h"
#include "runtime/host/Host.h"
#include "support/Error.h"
#include "support/Progress.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

#include <atomic>
#include <deque>

namespace glassine {

/// The generators have already tiled, unrolled and vectorised. LLVM's usual pipeline would take
/// several times as long, to undo some of that.
constexpr StringRef llvmPipeline =
    "function(lower-expect,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg)";

/// Kernels per object file. Fewer balance the threads better; more share the cost of setting up.
constexpr size_t kernelsPerObject = 2;

static SmallVector<mlir::Operation *> kernelsOf(mlir::ModuleOp module) {
  prepareTranslation(*module.getContext());
  SmallVector<mlir::Operation *> kernels;
  for (mlir::Operation &op : *module.getBody())
    if (op.hasAttr(tasksAttrName))
      kernels.push_back(&op);
  return kernels;
}

/// Loop strength reduction rebuilds addresses from their formulas. It will not hoist a division by
/// a variable, which might trap, and so repeats it in the innermost loop. It cannot see through a
/// freeze, which makes no code.
static void hideDivisions(llvm::Module &module) {
  for (llvm::Function &function : module) {
    for (llvm::Instruction &division : llvm::instructions(function)) {
      if (!division.isIntDivRem() || isa<llvm::Constant>(division.getOperand(1)))
        continue;
      llvm::IRBuilder<> builder(division.getNextNode());
      llvm::Value *hidden = builder.CreateFreeze(&division);
      division.replaceUsesWithIf(hidden, [&](llvm::Use &use) { return use.getUser() != hidden; });
    }
  }
}

namespace {
/// The LLVM objects that one thread compiles kernels with.
class Compiler {
public:
  explicit Compiler(const Target &target) : target(target), machine(target.createMachine()) {}

  std::unique_ptr<llvm::Module> emptyModule() {
    auto module = std::make_unique<llvm::Module>("glassine", context);
    adopt(*module);
    return module;
  }

  std::unique_ptr<llvm::Module> optimized(ArrayRef<mlir::Operation *> kernels) {
    if (kernels.empty())
      return emptyModule();
    std::unique_ptr<llvm::Module> module = translateKernels(kernels, target, context);
    adopt(*module);

    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager calls;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine.get());
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(calls);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, calls, modules);
    llvm::ModulePassManager passes;
    llvm::cantFail(builder.parsePassPipeline(passes, llvmPipeline));
    passes.run(*module, modules);
    hideDivisions(*module);
    return module;
  }

  std::string emit(llvm::Module &module, llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    {
      // The assembly printer only flushes when it is destroyed.
      llvm::legacy::PassManager passes;
      if (machine->addPassesToEmitFile(passes, stream, nullptr, type))
        throw InternalError("LLVM cannot emit code for the target");
      passes.run(module);
    }
    return std::string(bytes);
  }

private:
  void adopt(llvm::Module &module) const {
    module.setTargetTriple(machine->getTargetTriple());
    module.setDataLayout(machine->createDataLayout());
    for (llvm::Function &function : module) {
      if (function.isDeclaration())
        continue;
      function.setVisibility(llvm::GlobalValue::HiddenVisibility);
      function.setDoesNotThrow();
      // Unwind tables give gdb and perf their backtraces.
      function.setUWTableKind(llvm::UWTableKind::Async);
      function.addFnAttr("target-cpu", target.cpu);
      function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vectorBytes));
    }
  }

  const Target &target;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine;
};
} // namespace

std::string emitLLVM(mlir::ModuleOp module, const Target &target) {
  Compiler compiler(target);
  return format("{0}", *compiler.optimized(kernelsOf(module)));
}

std::string emitAssembly(mlir::ModuleOp module, const Target &target) {
  Compiler compiler(target);
  return compiler.emit(*compiler.optimized(kernelsOf(module)), llvm::CodeGenFileType::AssemblyFile);
}

static std::vector<std::string> emitInParallel(mlir::ModuleOp module, const Target &target,
                                               size_t kernelsPerFile, llvm::CodeGenFileType type) {
  SmallVector<mlir::Operation *> kernels = kernelsOf(module);
  std::vector<std::string> files(llvm::divideCeil(kernels.size(), kernelsPerFile));
  std::atomic<size_t> next = 0;
  auto work = [&] {
    Compiler compiler(target);
    for (size_t i = next++; i < files.size(); i = next++) {
      tick(i, files.size());
      auto share = ArrayRef(kernels).drop_front(i * kernelsPerFile).take_front(kernelsPerFile);
      files[i] = compiler.emit(*compiler.optimized(share), type);
    }
  };
  std::deque<BackgroundWork> helpers;
  while (helpers.size() + 1 < std::min(runtime::defaultThreadCount(), files.size()))
    helpers.emplace_back(work);
  work();
  for (BackgroundWork &helper : helpers)
    helper.wait();
  return files;
}

std::vector<std::string> emitAssemblyOfEach(mlir::ModuleOp module, const Target &target) {
  return emitInParallel(module, target, 1, llvm::CodeGenFileType::AssemblyFile);
}

std::vector<std::string> compileKernels(mlir::ModuleOp module, const Target &target) {
  return emitInParallel(module, target, kernelsPerObject, llvm::CodeGenFileType::ObjectFile);
}

std::string compileImage(StringRef program, ArrayRef<std::string> kernels, const Target &target) {
  Compiler compiler(target);
  std::unique_ptr<llvm::Module> module = compiler.emptyModule();
  llvm::LLVMContext &context = module->getContext();
  auto define = [&](StringRef name, llvm::Constant *value) {
    auto *global = cast<llvm::GlobalVariable>(module->getOrInsertGlobal(name, value->getType()));
    global->setInitializer(value);
    global->setConstant(true);
    global->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return global;
  };
  // Only the addresses of the kernels are taken, so their declared type does not matter.
  SmallVector<llvm::Constant *> addresses;
  for (const std::string &name : kernels)
    addresses.push_back(cast<llvm::Constant>(
        module->getOrInsertFunction(name, llvm::Type::getVoidTy(context)).getCallee()));
  auto *tableType = llvm::ArrayType::get(llvm::PointerType::get(context, 0), addresses.size());
  define("glassine_image",
         llvm::ConstantStruct::getAnon(
             {define("glassine_program", llvm::ConstantDataArray::getString(context, program)),
              llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), program.size()),
              define("glassine_kernels", llvm::ConstantArray::get(tableType, addresses))}));
  return compiler.emit(*module, llvm::CodeGenFileType::ObjectFile);
}

} // namespace glassine
