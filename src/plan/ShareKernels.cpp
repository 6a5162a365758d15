#include "plan/LaunchOffsets.h"
#include "plan/Passes.h"

#include <map>

namespace glassine {

/// Up to this many kernels that differ only in their offsets keep those as constants. A wide Concat
/// or an unrolled recurrence has thousands, and each would take LLVM milliseconds.
constexpr size_t maxFixedOffsets = 16;

static constexpr StringRef layoutName = "layout";

/// Null unless the op is a load or a store with strides.
static LayoutAttr stridedLayoutOf(Operation &op) {
  return isa<LoadOp, StoreOp>(op) ? layoutOf(&op) : nullptr;
}

static LayoutAttr withOffset(LayoutAttr layout, const Dim &offset) {
  return LayoutAttr::get(layout.getContext(), offset, layout.getStrides());
}

static Shape offsetsOf(KernelOp kernel) {
  Shape offsets;
  for (Operation &op : *kernel.getBody())
    if (LayoutAttr layout = stridedLayoutOf(op))
      offsets.push_back(layout.getOffset());
  return offsets;
}

/// All that decides a kernel's code, but for its offsets. Types and attributes are unique, so their
/// addresses will do.
static std::vector<uintptr_t> fingerprint(KernelOp kernel) {
  std::vector<uintptr_t> words;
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
  mlir::NamedAttrList settings(kernel->getAttrDictionary());
  settings.erase(kernel.getSymNameAttrName());
  kernel->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    add(op->getName());
    if (op == kernel)
      add(settings.getDictionary(op->getContext()));
    else if (LayoutAttr layout = stridedLayoutOf(*op))
      add(layout.getOffset() == 0 ? layout : withOffset(layout, 0));
    else
      add(op->getAttrDictionary());
    if (auto store = dyn_cast<StoreOp>(op))
      add(store.getExtremeAttr());
    for (Value operand : op->getOperands())
      words.push_back(numbers.at(operand));
    define(op->getResults());
    for (mlir::Region &region : op->getRegions())
      define(region.getArguments());
  });
  return words;
}

/// Replaces each offset with a symbol that the kernel does not have yet, and returns their names.
static mlir::ArrayAttr openOffsets(KernelOp kernel) {
  llvm::StringSet<> taken;
  for (Operation &op : *kernel.getBody())
    forEachDim(&op, [&](const Dim &dim) {
      dim.forEachSymbol([&](const Dim &symbol) { taken.insert(symbol.asAtom()->name); });
    });
  SmallVector<Attribute> symbols;
  for (Operation &op : *kernel.getBody()) {
    LayoutAttr layout = stridedLayoutOf(op);
    if (!layout)
      continue;
    std::string name = "offset_" + std::to_string(symbols.size());
    while (taken.contains(name))
      name += '_';
    symbols.push_back(mlir::StringAttr::get(kernel.getContext(), name));
    op.setAttr(layoutName, withOffset(layout, Dim::symbol(name, Range::any())));
  }
  return mlir::ArrayAttr::get(kernel.getContext(), symbols);
}

namespace {
struct Member {
  KernelOp kernel;
  DimsAttr offsets;
};

/// How the launches of a kernel are to run it.
struct Sharing {
  mlir::StringAttr survivor;
  /// The symbols that stand for the offsets. Null if the survivor has constant offsets.
  mlir::ArrayAttr symbols;
  DimsAttr offsets;
};
} // namespace

void shareKernels(mlir::ModuleOp module) {
  std::map<std::vector<uintptr_t>, std::vector<Member>> families;
  for (KernelOp kernel : module.getOps<KernelOp>())
    families[fingerprint(kernel)].push_back(
        {kernel, DimsAttr::get(module.getContext(), offsetsOf(kernel))});

  llvm::DenseMap<mlir::StringAttr, Sharing> sharings;
  for (std::vector<Member> &family : llvm::make_second_range(families)) {
    llvm::SmallDenseMap<DimsAttr, KernelOp> firstWith;
    for (auto [kernel, offsets] : family)
      firstWith.try_emplace(offsets, kernel);
    KernelOp first = family.front().kernel;
    mlir::ArrayAttr symbols = firstWith.size() > maxFixedOffsets ? openOffsets(first) : nullptr;
    for (auto [kernel, offsets] : family) {
      KernelOp survivor = symbols ? first : firstWith.at(offsets);
      sharings[kernel.getSymNameAttr()] = {survivor.getSymNameAttr(), symbols, offsets};
      if (kernel != survivor)
        kernel.erase();
    }
  }

  for (LaunchOp launch : opsIn<LaunchOp>(graphOf(module))) {
    auto [survivor, symbols, offsets] = sharings.at(launch.getKernelAttr().getAttr());
    launch.setKernel(survivor);
    if (symbols) {
      launch->setAttr(offsetSymbolsAttrName, symbols);
      launch->setAttr(offsetsAttrName, offsets);
    }
  }
}

} // namespace glassine
