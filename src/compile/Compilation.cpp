#include "compile/Compilation.h"

#include "codegen/GenerateLoops.h"
#include "codegen/StepProgram.h"
#include "codegen/lower/Backend.h"
#include "compile/CrashGuard.h"
#include "compile/InputAnalysis.h"
#include "import/Import.h"
#include "ir/SizeOverflow.h"
#include "support/Digest.h"
#include "support/FileLedger.h"
#include "support/Progress.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <malloc.h>

namespace glassine {

/// The name under which `--time-passes` counts printing and dumping.
constexpr StringRef watchingStep = "print-and-dump";

static std::string describe(const mlir::Diagnostic &diagnostic) {
  std::string text = format("\n  {0}", diagnostic.str());
  if (auto place = dyn_cast<mlir::FileLineColLoc>(diagnostic.getLocation()))
    return format("{0} (line {1}, column {2})", text, place.getLine(), place.getColumn());
  if (!nodesOf(diagnostic.getLocation()).empty())
    text += format(", from {0}", describe(blamedNode(diagnostic.getLocation())));
  for (const mlir::Diagnostic &note : diagnostic.getNotes())
    text += format("\n  {0}", note.str());
  return text;
}

static const Options &checked(const Options &options) {
  checkPassOptions(options);
  return options;
}

Compilation::Compilation(const Options &given, Reporter sinks)
    : options(checked(given)), reporter(std::move(sinks)), dumps(options.watch.elideLargerThan),
      watcher(options.watch, reporter, dumps, record), remarks(options.watch.remarks),
      settings{Target(), Decisions(), 0}, context(MLIRContext::Threading::DISABLED) {
  configure(Target::named(options.code.cpu, architectureNamed(options.code.target)));
  loadDialects(context);
  context.getDiagEngine().registerHandler([this](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      diagnostics += describe(diagnostic);
  });
  if (options.admitRewrite)
    filterRewrites(context, [this, count = size_t{0}](Rewrite rewrite, Location origin,
                                                      StringRef what) mutable {
      RewriteApplication application{count++, nameOf(rewrite).str(), what.str()};
      for (NodeAttr node : nodesOf(origin))
        application.nodes.push_back(node.getName().str());
      return options.admitRewrite(application);
    });
  lap("set-up");
}

/// Derives the passes' settings, and the record of them, from the options.
void Compilation::configure(Target target) {
  std::set<Rewrite> disabled;
  for (const std::string &name : options.code.disabledRewrites)
    disabled.insert(rewriteNamed(name));
  if (!options.code.optimize)
    for (const RewriteInfo &info : allRewrites())
      disabled.insert(info.rewrite);
  Decisions decisions(disabled, [this](const Remark &remark) {
    if (remark.kind == Remark::Kind::Warning)
      reporter.warn(format("{0}: {1}", describe(blamedNode(remark.origin)), remark.text));
    remarks.add(remark);
  });
  record.library.target = tripleOf(target.architecture);
  record.library.cpu = target.cpu;
  record.library.optimized = options.code.optimize;
  record.cpuChanges = digestOf(target.featureChanges);
  record.disabledRewrites = options.code.disabledRewrites;
  record.foldGrowthLimit = options.code.foldGrowthLimit;
  settings = {std::move(target), std::move(decisions), options.code.foldGrowthLimit};
}

void Compilation::import(const ModelSource &source) {
  if (Timings::Duration time = source.takeOpeningTime(); time.count() > 0)
    timings.addEarlier("open-model", time);
  import(source.load());
}

void Compilation::import(const Model &model) {
  perform("import", [&] {
    ir = importModel(context, model, options.specialization, {.warn = reporter.warn},
                     options.customOps);
    verify();
  });
  record.library.model = model.metadata();
  record.library.inputs = analyzeInputs(graph(), {});
  remarks.addImport(graph(), options.specialization);
  restart = [model](Compilation &other) { other.import(model); };
  lap("import");
  begin();
}

void Compilation::begin() {
  watcher.start(*ir);
  if (!watcher.folder().empty())
    lap(watchingStep);
}

void Compilation::lowerTo(Stage stage, ArrayRef<StringRef> leftOut) {
  while (!remaining.empty() && remaining.front().stage <= stage) {
    auto passes = remaining.take_while(
        [&](const PipelinePass &pass) { return pass.stage == remaining.front().stage; });
    remaining = remaining.drop_front(passes.size());
    run(llvm::filter_to_vector(
        passes, [&](const PipelinePass &pass) { return !llvm::is_contained(leftOut, pass.name); }));
  }
}

void Compilation::run(ArrayRef<PipelinePass> passes) {
  const WatchOptions &watch = options.watch;
  bool watches = watch.printBefore || watch.printAfter || !watch.dumpFolder.empty();
  for (const PipelinePass &pass : passes) {
    if (watches)
      perform(watchingStep, [&] { watcher.before(pass.name, *ir); });
    try {
      runPass(pass);
    } catch (const InternalError &fault) {
      failWithReproducer(fault.what(), /*isAfterPasses=*/false);
    }
    if (watches)
      perform(watchingStep, [&] { watcher.after(pass.name, *ir); });
  }
}

/// The importer has accepted the model, so a later step that refuses it is itself at fault.
static void afterImport(function_ref<void()> work) try { work(); } catch (const SizeOverflow &) {
  throw;
} catch (const ModelError &refusal) {
  throw InternalError(refusal.what());
}

void Compilation::performInBackend(StringRef step, function_ref<void()> work) try {
  perform(step, [&] { afterImport(work); });
} catch (const InternalError &fault) {
  failWithReproducer(fault.what(), /*isAfterPasses=*/true);
}

void Compilation::runPass(const PipelinePass &pass) {
  history.push_back(pass);
  performGuarded(pass.name, [&] {
    afterImport([&] { pass.run(*ir, settings); });
    // This MLIR has no assertions, so the next pass would misread invalid IR and not stop.
    verify();
  });
  if (llvm::any_of(pipeline(), [&](const PipelinePass &known) { return known.name == pass.name; }))
    record.lastPass = pass.name;
}

void Compilation::failWithReproducer(std::string fault, bool isAfterPasses) const {
  if (!restart)
    throw InternalError(fault);
  std::string path;
  try {
    // The folder is private, since the reproducer holds the user's weights.
    llvm::SmallString<128> folder(watcher.folder());
    if (folder.empty())
      if (std::error_code code = llvm::sys::fs::createUniqueDirectory("glassine-fault", folder))
        fail<Error>("cannot make a temporary folder: {0}", code.message());
    if (watcher.folder().empty())
      std::ignore = llvm::sys::fs::setPermissions(folder, llvm::sys::fs::owner_all);

    Options quiet = options;
    quiet.watch = {.elideLargerThan = options.watch.elideLargerThan};
    Compilation again(quiet, Reporter());
    restart(again);
    auto save = [&](std::vector<std::string> replay) {
      // A separate ledger, since each dump overwrites the one before.
      FileLedger apart;
      std::string file = format("{0}/reproducer.mlir", folder);
      again.record.replay = std::move(replay);
      writeFile(file, again.print(file));
      path = file;
    };
    for (const PipelinePass &pass : history) {
      save({pass.name.str()});
      again.runPass(pass);
    }
    if (isAfterPasses)
      save({});
  } catch (const InternalError &first) {
    if (!path.empty())
      fault = first.what();
  } catch (const Error &error) {
    fail<InternalError>("{0}\n  no reproducer could be written: {1}", fault, error.what());
  }
  if (path.empty())
    throw InternalError(fault);
  fail<InternalError>("{0}\n  the reproducer is '{1}', which 'glassine {2}' replays", fault, path,
                      isAfterPasses ? "compile" : "opt");
}

void Compilation::prepareForBackend() {
  // Edited IR may crash LLVM. A trial on this thread can survive that, unlike the backend's
  // threads.
  if (record.isEdited)
    performGuarded("check-edits", [&] {
      buildStepProgram(*ir, target());
      emitAssembly(*ir, target());
    });
  if (!watcher.folder().empty())
    perform(watchingStep, [&] {
      watcher.addFile("llvm.ll", emitLLVM(*ir, target()));
      watcher.addFile("asm.s", emitAssembly(*ir, target()));
    });
}

void Compilation::allowThreads() { context.enableMultithreading(); }

void Compilation::detachFromFiles() {
  restart = nullptr;
  storeOf(&context).detachFromFiles();
}

/// A failure reaches `perform` as a diagnostic, so the result is not needed.
void Compilation::verify() const { std::ignore = mlir::verify(*ir); }

void Compilation::perform(StringRef step, function_ref<void()> work) {
  beginActivity("compiling", step);
  tick();
  std::string fault;
  try {
    work();
    if (!diagnostics.empty())
      fault = format("the IR is invalid after '{0}'{1}", step, diagnostics);
  } catch (const std::logic_error &error) {
    fault = format("in '{0}': {1}{2}", step, error.what(), diagnostics);
  }
  if (fault.empty())
    return lap(step);
  if (record.isEdited)
    fail<ModelError>("'{0}' has edits that cannot be compiled\n  {1}", parsedPath, fault);
  throw InternalError(fault);
}

void Compilation::performGuarded(StringRef step, function_ref<void()> work) {
  perform(step, [&] {
    try {
      guardAgainstCrash(work);
    } catch (const Crash &) {
      // The module may be half changed, so even erasing it is unsafe.
      std::ignore = ir.release();
      throw;
    }
  });
}

void Compilation::lap(StringRef step) {
  if (options.watch.timePasses)
    timings.lap(step);
}

void Compilation::timeOverlapped(StringRef step, Timings::Duration time) {
  timings.addOverlapped(step, time);
}

void Compilation::finish() {
  if (std::exchange(isFinished, true))
    return;
  watcher.finish();
  if (remarks) {
    std::string text = remarks.text();
    if (text.empty())
      reporter.note(format("no remark matches '{0}'", *options.watch.remarks));
    else
      reporter.show(text);
    lap("remarks");
  }
  if (options.watch.timePasses)
    reporter.show(timings.table());
}

std::string Compilation::print(StringRef path) {
  SideFile side(path.str() + ".constants");
  // A device or a pipe can have no side file.
  bool isFile = !path.empty() && !path.starts_with("/dev/") && !isSpecialFile(path);
  return dumps.print(*ir, record, isFile ? &side : nullptr);
}

void releaseFreedMemory() { malloc_trim(0); }

} // namespace glassine
