// The part of `Compilation` that starts from printed IR, which is users' input.

#include "codegen/GenerateLoops.h"
#include "compile/Compilation.h"
#include "compile/CrashGuard.h"
#include "ir/ops/StepOps.h"
#include "support/Digest.h"
#include "support/FileLedger.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"

namespace glassine {

/// The stage whose form the IR has, where `graph` stands for `optimized` too.
static Stage formOf(mlir::ModuleOp module) {
  if (llvm::any_of(module.getOps(), [](Operation &op) { return op.hasAttr(tasksAttrName); }))
    return Stage::Loops;
  auto returned = graphOf(module).getBody()->getTerminator()->getOperandTypes();
  return llvm::any_of(returned, llvm::IsaPred<BufferType>) ? Stage::Kernels : Stage::Graph;
}

static size_t positionOf(StringRef pass) { return &passNamed(pass) - pipeline().data(); }

/// The form that the first `count` passes leave.
static Stage formAfter(size_t count) {
  return count <= positionOf("plan-kernels")     ? Stage::Graph
         : count <= positionOf("generate-loops") ? Stage::Kernels
                                                 : Stage::Loops;
}

static std::string describeForm(Stage form) {
  return form == Stage::Graph ? "'graph' or 'optimized'" : format("'{0}'", nameOf(form));
}

/// The verifiers take it for granted that recipes are made of recipes.
static void checkRecipes(mlir::ModuleOp module) {
  bool isValid = true;
  auto check = [&](ArrayRef<Attribute> parts) {
    isValid &=
        !parts.empty() && llvm::all_of(parts, llvm::IsaPred<InlineAttr, StoredAttr, StridedAttr,
                                                            MappedAttr, JoinedAttr, PatchedAttr>);
  };
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](StridedAttr strided) { check(strided.getSource()); });
  walker.addWalk([&](MappedAttr mapped) { check(mapped.getOperands()); });
  walker.addWalk([&](JoinedAttr joined) { check(joined.getParts()); });
  walker.addWalk([&](PatchedAttr patched) {
    check({patched.getSource(), patched.getStarts(), patched.getPatches()});
  });
  module.walk([&](Operation *op) {
    walker.walk(op->getAttrDictionary());
    if (!std::exchange(isValid, true))
      op->emitOpError("has a recipe whose parts are not recipes");
  });
}

void Compilation::parse(StringRef path) {
  if (const Specialization &chosen = options.specialization;
      !chosen.dims.empty() || !chosen.shapes.empty() || !chosen.bound.empty() ||
      !chosen.keptInputs.empty())
    fail<Error>("'{0}' is already imported, so its shapes and inputs cannot be chosen", path);
  FileLedger::noteRead(path, FileLedger::modelRole);
  // The text is kept, since a pipe cannot be read a second time.
  restart = [text = decodeText(mapFile(path).bytes), path = path.str()](Compilation &compilation) {
    compilation.parseText(text, path);
  };
  restart(*this);
  lap("parse");
  begin();
}

void Compilation::parseText(const std::string &text, const std::string &path) {
  parsedPath = path;
  try {
    guardAgainstCrash([&] {
      mlir::ParserConfig config(&context, /*verifyAfterParse=*/false);
      ir = mlir::parseSourceString<mlir::ModuleOp>(text, config, path);
      if (ir)
        checkRecipes(*ir);
      if (ir && diagnostics.empty())
        verify();
    });
  } catch (const std::logic_error &fault) {
    std::ignore = ir.release();
    diagnostics += format("\n  while it was read, {0}", fault.what());
  }
  if (!ir || !diagnostics.empty())
    fail<ModelError>("'{0}' is not valid IR{1}", path, diagnostics);
  try {
    dumps.read(*ir, text, path, record);
    adoptRecord();
  } catch (const Error &error) {
    fail<ModelError>("cannot resume from '{0}': {1}", path, error.what());
  }
}

void Compilation::adoptRecord() {
  options.code.optimize &= record.library.optimized;
  options.code.disabledRewrites = record.disabledRewrites;
  if (options.code.foldGrowthLimit == CodeOptions().foldGrowthLimit)
    options.code.foldGrowthLimit = record.foldGrowthLimit;

  // A CPU's name does not say which of its features a virtual machine hides.
  Architecture architecture = architectureNamed(record.library.target);
  Target recorded = Target::named("", architecture);
  if (recorded.cpu != record.library.cpu || digestOf(recorded.featureChanges) != record.cpuChanges)
    recorded = Target::named(record.library.cpu, architecture);
  if (!options.code.target.empty())
    architecture = target().architecture;
  bool isAsRecorded = options.code.cpu.empty() && architecture == recorded.architecture;
  configure(isAsRecorded ? recorded : Target::named(options.code.cpu, architecture));

  if (!llvm::hasSingleElement(ir->getOps<GraphOp>()))
    return;
  Stage form = formOf(*ir);
  if (record.lastPass.empty() && form != Stage::Graph)
    record.lastPass = form == Stage::Loops ? "generate-loops" : "assign-lifetimes";
  size_t done = record.lastPass.empty() ? 0 : positionOf(record.lastPass) + 1;
  // A graph that only renames its inputs has no kernels to show the stage by.
  bool hasKernels = !llvm::hasSingleElement(ir->getOps());
  if (formAfter(done) != form && (hasKernels || form == Stage::Graph))
    fail<Error>("it says that it comes after '{0}', but has the form of the stage {1}",
                record.lastPass, describeForm(form));
  if (formAfter(done) == Stage::Kernels && recorded.vectorBytes != target().vectorBytes)
    fail<Error>("its tiles and weights are laid out for the vectors of {0}, and those of {1} "
                "differ\n  hint: resume from an earlier stage, or from 'loops'",
                recorded.cpu, target().cpu);
  remaining = pipeline().drop_front(done);
}

void Compilation::checkPassesFit(ArrayRef<PipelinePass> passes) const {
  if (!llvm::hasSingleElement(module().getOps<GraphOp>()))
    fail<ModelError>("'{0}' must have exactly one gl.graph\n  hint: a dump of one function is "
                     "only for reading",
                     parsedPath);
  Stage form = formOf(*ir);
  for (const PipelinePass &pass : passes) {
    if (form != formAfter(positionOf(pass.name)))
      fail<Error>("the pass '{0}' cannot run on IR at the stage {1}", pass.name,
                  describeForm(form));
    form = formAfter(positionOf(pass.name) + 1);
  }
}

void Compilation::checkResumable(Stage stage) const {
  checkPassesFit({});
  if (!record.lastPass.empty() && passNamed(record.lastPass).stage > stage)
    fail<Error>("'{0}' is already past the stage '{1}'", parsedPath, nameOf(stage));
  if (dumps.lacksConstants())
    fail<ModelError>("'{0}' was printed without some of its constants\n  hint: write it with -o "
                     "FILE.mlir or --dump-dir, which save them beside it",
                     parsedPath);
}

} // namespace glassine
