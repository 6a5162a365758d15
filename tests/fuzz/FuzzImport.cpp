// Any bytes are either refused with an `Error`, or import and optimise to IR that verifies.

#include "import/Import.h"
#include "interp/ConstantReader.h"
#include "passes/Passes.h"

#include "mlir/IR/Verifier.h"

namespace glassine {

static void verify(mlir::ModuleOp module) {
  if (failed(mlir::verify(module)))
    throw InternalError("the IR does not verify");
}

/// The passes of the `optimized` stage, in the pipeline's order.
static void optimize(mlir::ModuleOp module) {
  using Pass = void (*)(mlir::ModuleOp, const Decisions &);
  constexpr int64_t growthLimit = 1 << 20;
  Pass fold = [](auto ir, auto &decisions) { foldConstants(ir, decisions, growthLimit); };
  Pass foldNorms = [](auto ir, auto &decisions) { foldBatchNorm(ir, decisions, growthLimit); };
  // With a listener, the remarks are worded too.
  Decisions decisions({}, [](const Remark &) {});
  verify(module);
  for (Pass pass :
       {eliminateDeadCode, moveQuantized, makeIntegerProducts, fold, simplify, decodeLast,
        eliminateCommonSubexpressions, recognizeNorms, recognizeGelu, foldNorms, sliceEarly}) {
    pass(module, decisions);
    verify(module);
  }
}

/// Folding is lazy, so its recipes are only put to the test when they are read.
static void readSmallConstants(mlir::ModuleOp module) {
  constexpr int64_t maxElements = 4096;
  module.walk([](ConstantOp op) {
    Constant constant = *Constant::of(op.getResult());
    if (constant.size() <= maxElements)
      evaluate(constant);
  });
}

/// Shapes that a run might have, for the inputs that leave theirs open.
static InputShapes witnessFor(const Model &model) {
  InputShapes shapes;
  for (const Declaration &input : model.signature().inputs) {
    Extents &shape = shapes[input.name];
    for (const DeclaredDim &dim : input.shape.value_or(std::vector<DeclaredDim>(2)))
      shape.push_back(dim.value.value_or(1 + std::ssize(dim.name) % 3));
  }
  return shapes;
}

/// To make a context takes longer than most inputs do, but one never frees an attribute.
static MLIRContext &recentContext() {
  constexpr int inputsPerContext = 32;
  static std::optional<MLIRContext> context;
  static int uses = 0;
  if (uses++ % inputsPerContext == 0)
    context.emplace(MLIRContext::Threading::DISABLED);
  else if (context->getLoadedDialect<GlDialect>())
    storeOf(&*context).keepOnly({});
  return *context;
}

static void compile(const Model &model) {
  MLIRContext &context = recentContext();
  ImportListener listener{.warn = [](const std::string &) {}};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  try {
    module = importModel(context, model, {}, listener);
  } catch (const NeedsInputs &) {
    module = importModel(context, model, {.witness = witnessFor(model)}, listener);
  }
  optimize(*module);
  readSmallConstants(*module);
}

} // namespace glassine

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace glassine;
  StringRef bytes(reinterpret_cast<const char *>(data), size);
  // No protobuf begins as a text does, whether with its header, a comment or a byte order mark.
  bool isText = bytes.find_first_of("<#\xEF\xFF") == 0;
  try {
    compile(isText ? Model::fromText(bytes) : Model::fromBytes(bytes.str()));
  } catch (const Error &) {
    return 0;
  }
  return 0;
}
