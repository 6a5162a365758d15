#pragma once

#include "compile/ModelSource.h"
#include "compile/Pipeline.h"
#include "compile/watch/PassWatcher.h"
#include "compile/watch/Remarks.h"
#include "compile/watch/Timings.h"

namespace glassine {

/// One module on its way through the pipeline, with the MLIR context that owns it and its
/// constants. Destroying it frees them all.
class Compilation {
public:
  /// Throws as `checkPassOptions` does.
  Compilation(const Options &options, Reporter reporter);

  /// Both start at the `graph` stage, and throw as `importModel` does.
  void import(const Model &model);
  void import(const ModelSource &source);
  /// Starts from printed IR, at the stage and with the options that it records. Options that the
  /// user gives again take precedence. Throws `ModelError` if the IR is invalid or the files of its
  /// constants have changed.
  void parse(StringRef path);
  /// For parsed IR that is to be lowered to `stage`. Throws `Error` if it cannot be.
  void checkResumable(Stage stage) const;
  /// Throws `Error` unless these passes can run on the IR, in this order.
  void checkPassesFit(ArrayRef<PipelinePass> passes) const;

  /// Runs the pipeline from the present stage up to `stage`, or up to `loops` for a later one.
  /// The passes named in `leftOut` are skipped, so the caller may `run` them or others by hand.
  void lowerTo(Stage stage, ArrayRef<StringRef> leftOut = {});
  /// Runs passes and verifies each one's result. A fault or a crash is an `InternalError` that
  /// names a reproducer.
  void run(ArrayRef<PipelinePass> passes);
  /// For the `loops` stage, before LLVM gets it: dumps LLVM's IR and the assembly if that is asked
  /// for, and throws `ModelError` for edited IR that LLVM cannot take.
  void prepareForBackend();

  /// Lets several threads read the module and make attributes. No pass may run afterwards, since
  /// MLIR would start a pool for it, which a forked child would lack.
  void allowThreads();
  /// Copies the constants out of the model's files, for IR that is kept in order to be run.
  void detachFromFiles();

  /// Does work on the module, timed as `step`, which must be a static string. An error that MLIR
  /// reports meanwhile becomes an `InternalError`, with the step's name and MLIR's messages.
  void perform(StringRef step, function_ref<void()> work);
  /// As `perform`, for a step after the passes. A fault in it names a reproducer too.
  void performInBackend(StringRef step, function_ref<void()> work);
  /// Records the time of work that ran on another thread.
  void timeOverlapped(StringRef step, Timings::Duration time);
  /// Shows the remarks and the timings, if they are asked for and have not been shown.
  void finish();

  /// The IR as a dump. If it is for a file, its side file is written beside that.
  std::string print(StringRef path = "");

  mlir::ModuleOp module() const { return *ir; }
  GraphOp graph() const { return graphOf(*ir); }
  const Target &target() const { return settings.target; }
  int64_t memoryLimit() const { return options.memoryLimit; }
  const Decisions &decisions() const { return settings.decisions; }
  /// The remarks so far that the options ask for.
  const Remarks &gatheredRemarks() const { return remarks; }
  /// The metadata of the library that it would make.
  const LibraryRecord &libraryRecord() const { return record.library; }
  /// The passes that a parsed reproducer asks for.
  std::vector<std::string> takeReplay() { return std::exchange(record.replay, {}); }

private:
  void configure(Target target);
  void parseText(const std::string &text, const std::string &path);
  void adoptRecord();
  void begin();
  void lap(StringRef step);
  void verify() const;
  /// As `perform`, for work on one thread. A crash in it is an `InternalError` too.
  void performGuarded(StringRef step, function_ref<void()> work);
  void runPass(const PipelinePass &pass);
  [[noreturn]] void failWithReproducer(std::string fault, bool isAfterPasses) const;

  Options options;
  Reporter reporter;
  Timings timings;
  DumpRecord record;
  Dumps dumps;
  PassWatcher watcher;
  Remarks remarks;
  PassSettings settings;
  std::string diagnostics;
  MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> ir;
  /// The passes that `lowerTo` has yet to run.
  ArrayRef<PipelinePass> remaining = pipeline();
  /// The file that `parse` read, or empty if the compilation started from a model.
  std::string parsedPath;
  bool isFinished = false;

  /// Starts another compilation from the same source as this one. After a fault, that and `history`
  /// rebuild the IR for a reproducer, so a healthy compilation need save nothing.
  std::function<void(Compilation &)> restart;
  std::vector<PipelinePass> history;
};

/// Gives the heap that compilations have freed back to the system.
void releaseFreedMemory();

} // namespace glassine
