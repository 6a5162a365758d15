#include "compile/Pipeline.h"

#include "codegen/GenerateLoops.h"
#include "passes/Passes.h"
#include "plan/Passes.h"
#include "support/Error.h"

namespace glassine {

/// A pass that needs nothing but the decisions.
template <void (*Pass)(mlir::ModuleOp, const Decisions &)>
static void deciding(mlir::ModuleOp module, const PassSettings &settings) {
  Pass(module, settings.decisions);
}

template <void (*Pass)(mlir::ModuleOp, const Decisions &, int64_t)>
static void folding(mlir::ModuleOp module, const PassSettings &settings) {
  Pass(module, settings.decisions, settings.foldGrowthLimit);
}

template <void (*Pass)(mlir::ModuleOp)>
static void plain(mlir::ModuleOp module, const PassSettings &) {
  Pass(module);
}

ArrayRef<PipelinePass> pipeline() {
  using enum Stage;
  static constexpr PipelinePass passes[] = {
      // First, so that nothing dead is folded.
      {Optimized, "eliminate-dead-code", deciding<eliminateDeadCode>},
      // Before folding, which would turn small quantised weights into floats.
      {Optimized, "move-quantized", deciding<moveQuantized>},
      {Optimized, "make-integer-products", deciding<makeIntegerProducts>},
      {Optimized, "fold-constants", folding<foldConstants>},
      {Optimized, "simplify", deciding<simplify>},
      {Optimized, "decode-last", deciding<decodeLast>},
      // The patterns after it expect equal values to be one value.
      {Optimized, "eliminate-common-subexpressions", deciding<eliminateCommonSubexpressions>},
      {Optimized, "recognize-norms", deciding<recognizeNorms>},
      {Optimized, "recognize-gelu", deciding<recognizeGelu>},
      {Optimized, "fold-batch-norm", folding<foldBatchNorm>},
      {Optimized, "slice-early", deciding<sliceEarly>},

      {Kernels, "merge-products", deciding<mergeProducts>},
      {Kernels, "narrow-weights", deciding<narrowWeights>},
      {Kernels, "pad-inputs", deciding<padInputs>},
      {Kernels, "share-heads", deciding<shareHeads>},
      {Kernels, "recognize-attention", deciding<recognizeAttention>},
      {Kernels, "recast-products", deciding<recastProducts>},
      {Kernels, "plan-kernels",
       [](mlir::ModuleOp module, const PassSettings &settings) {
         planKernels(module, settings.target, settings.decisions);
       }},
      {Kernels, "reuse-buffers", deciding<reuseBuffers>},
      {Kernels, "share-kernels", plain<shareKernels>},
      // Last, since reuse merges buffers.
      {Kernels, "assign-lifetimes", plain<assignLifetimes>},

      {Loops, "generate-loops", plain<generateLoops>},
  };
  return passes;
}

const PipelinePass &passNamed(StringRef name) {
  SmallVector<StringRef> names;
  for (const PipelinePass &pass : pipeline()) {
    if (pass.name == name)
      return pass;
    names.push_back(pass.name);
  }
  fail<Error>("there is no pass '{0}'\n  the passes are: {1}", name, llvm::iterator_range(names));
}

std::string listPasses() {
  std::string text;
  Stage stage = Stage::Graph;
  for (const PipelinePass &pass : pipeline()) {
    if (pass.stage != stage)
      text += format("Passes from '{0}' to '{1}':\n", nameOf(stage), nameOf(pass.stage));
    stage = pass.stage;
    text += glassine::format("  {0}\n", pass.name);
  }
  text += "\nRewrites:\n";
  for (const RewriteInfo &info : allRewrites())
    text += glassine::format("  {0,-22} {1}\n", info.name, info.effect);
  return text;
}

Rewrite rewriteNamed(StringRef name) {
  SmallVector<StringRef> names;
  for (const RewriteInfo &info : allRewrites()) {
    if (info.name == name)
      return info.rewrite;
    names.push_back(info.name);
  }
  fail<Error>("there is no rewrite '{0}'\n  the rewrites are: {1}", name,
              llvm::iterator_range(names));
}

} // namespace glassine
