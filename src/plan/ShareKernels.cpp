#include "ir/StepOps.h"
#include "plan/Passes.h"

#include <map>

namespace glassine {

/// All that decides a kernel's code. Types and attributes are unique, so their addresses will do.
static std::vector<uintptr_t> fingerprint(KernelOp kernel) {
  std::vector<uintptr_t> words{kernel.getVectorized(), kernel.getFma()};
  auto add = [&](auto unique) {
    words.push_back(reinterpret_cast<uintptr_t>(unique.getAsOpaquePointer()));
  };
  llvm::DenseMap<Value, uintptr_t> numbers;
  auto define = [&](mlir::ValueRange values) {
    for (Value value : values) {
      numbers.try_emplace(value, numbers.size());
      add(value.getType());
    }
  };
  add(kernel.getTileAttr());
  add(kernel.getWinogradAttr());
  define(kernel.getBody()->getArguments());
  for (Operation &op : *kernel.getBody()) {
    add(op.getName());
    add(op.getAttrDictionary());
    for (Value operand : op.getOperands())
      words.push_back(numbers.at(operand));
    define(op.getResults());
  }
  return words;
}

void shareKernels(mlir::ModuleOp module) {
  std::map<std::vector<uintptr_t>, mlir::StringAttr> firstWith;
  llvm::DenseMap<mlir::StringAttr, mlir::StringAttr> survivor;
  for (KernelOp kernel : llvm::make_early_inc_range(module.getOps<KernelOp>())) {
    auto [first, isNew] = firstWith.try_emplace(fingerprint(kernel), kernel.getSymNameAttr());
    survivor[kernel.getSymNameAttr()] = first->second;
    if (!isNew)
      kernel.erase();
  }
  for (LaunchOp launch : opsIn<LaunchOp>(graphOf(module)))
    launch.setKernel(survivor.at(launch.getKernelAttr().getAttr()));
}

} // namespace glassine
