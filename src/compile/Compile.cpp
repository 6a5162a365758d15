#include "compile/Compile.h"

#include "codegen/StepProgram.h"
#include "codegen/WeightsFile.h"
#include "codegen/link/Header.h"
#include "codegen/link/Link.h"
#include "codegen/lower/Backend.h"
#include "codegen/lower/ToLLVM.h"
#include "compile/Compilation.h"
#include "compile/InputChecks.h"
#include "compile/Records.h"
#include "runtime/Failure.h"
#include "runtime/memory/MemoryLimit.h"
#include "runtime/memory/Weights.h"
#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/Progress.h"
#include "support/TemporaryFolder.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace fs = llvm::sys::fs;

CompileSource CompileSource::fromPath(StringRef path) {
  if (!isDump(path))
    return ModelSource::fromPath(path);
  CompileSource source;
  source.dump = path;
  return source;
}

std::unique_ptr<Compilation> CompileSource::start(Stage stage, ArrayRef<std::string> outputs,
                                                  Options options, const Reporter &reporter) const {
  if (model)
    applyShapeOptions(model->signature(), options);
  auto compilation = std::make_unique<Compilation>(options, reporter);
  if (model) {
    compilation->import(*model);
  } else {
    compilation->parse(dump);
    compilation->takeReplay();
    compilation->checkResumable(stage);
  }
  llvm::for_each(outputs, FileLedger::checkWritable);
  return compilation;
}

static std::string emit(Compilation &compilation, Stage stage, StringRef path) {
  std::string text;
  compilation.performInBackend("emit", [&] {
    auto lower = stage == Stage::LLVM ? emitLLVM : emitAssembly;
    text = stage <= Stage::Loops ? compilation.print(path)
                                 : lower(compilation.module(), compilation.target());
    if (!path.empty())
      writeFile(path, text);
  });
  compilation.finish();
  return text;
}

std::string compileToText(const CompileSource &source, Stage stage, StringRef path, Options options,
                          const Reporter &reporter) {
  auto compilation =
      source.start(stage, {path.str(), path.str() + ".constants"}, std::move(options), reporter);
  compilation->lowerTo(stage);
  if (stage > Stage::Loops)
    compilation->prepareForBackend();
  return emit(*compilation, stage, path);
}

LibraryFiles::LibraryFiles(StringRef library)
    : library(library), weights(runtime::weightsPathFor(library)) {
  header = (StringRef(weights).rsplit('.').first + ".h").str();
}

void buildLibrary(const ModelSource &source, const LibraryFiles &files, const Options &options,
                  const Reporter &reporter) {
  auto release = llvm::make_scope_exit(releaseFreedMemory);
  source.whileUnchanged([&] {
    Compilation compilation(options, reporter);
    compilation.import(source);
    compilation.lowerTo(Stage::Loops);
    writeLibrary(compilation, files);
  });
}

void writeLibrary(Compilation &compilation, const LibraryFiles &files) {
  compilation.prepareForBackend();
  const Target &target = compilation.target();
  mlir::ModuleOp module = compilation.module();
  StepProgram steps;
  compilation.performInBackend("build-steps", [&] { steps = buildStepProgram(module, target); });
  try {
    runtime::requireFixedSizesWithin(compilation.memoryLimit(), steps.program);
  } catch (const runtime::Failure &failure) {
    throw RunError(failure.message);
  }

  // This loads dialects, which is not safe once a second thread uses the context.
  prepareTranslation(*module.getContext());
  compilation.allowThreads();
  Timings::Duration packingTime{};
  BackgroundWork packing([&, graph = compilation.graph()] {
    Timings::Clock::time_point start = Timings::Clock::now();
    writeFile(files.weights, [&](llvm::raw_pwrite_stream &file) {
      steps.program.weightsId = writeWeights(graph, file);
    });
    packingTime = Timings::Clock::now() - start;
  });
  std::vector<std::string> objects;
  compilation.performInBackend("llvm", [&] { objects = compileKernels(module, target); });
  compilation.perform("pack-weights", [&] {
    packing.wait();
    compilation.timeOverlapped("pack-weights", packingTime);
  });

  compilation.performInBackend("link", [&] {
    steps.program.metadata = encode(compilation.libraryRecord());
    objects.push_back(compileImage(runtime::encode(steps.program), steps.kernels, target));
    std::string name = modelNameFor(files.library);
    linkLibrary(objects, target.architecture, name, files.library);
    writeFile(files.header, modelHeader(name, tripleOf(target.architecture), steps.program));
  });
  compilation.finish();
}

/// Refuses to overwrite a header or a weights file that Glassine did not write. The user names only
/// the library, and may have files of their own under the other two names.
static void checkReplaceable(StringRef file, function_ref<bool(StringRef contents)> isOurs,
                             StringRef kind) {
  FileLedger apart;
  if (!fs::exists(file))
    return;
  if (MappedFile older = mapFile(file); !older.bytes.empty() && !isOurs(older.bytes))
    fail<Error>("cannot write '{0}': it exists, and is not {1} that Glassine generated\n"
                "  hint: move it, or give the library another name",
                file, kind);
}

LibraryFiles compileToLibrary(const CompileSource &source, StringRef path, Options options,
                              const Reporter &reporter) {
  LibraryFiles files(path);
  auto parts = {&LibraryFiles::weights, &LibraryFiles::header, &LibraryFiles::library};
  for (auto part : parts)
    if (isSpecialFile(files.*part))
      fail<Error>("cannot write '{0}': it is not a regular file", files.*part);

  StringRef parent = llvm::sys::path::parent_path(path);
  TemporaryFolder folder(parent.empty() ? "." : parent);
  LibraryFiles built(folder.file(llvm::sys::path::filename(path)));
  auto release = llvm::make_scope_exit(releaseFreedMemory);
  auto compilation = source.start(Stage::Library, {files.weights, files.header, files.library},
                                  std::move(options), reporter);
  checkReplaceable(files.header, isModelHeader, "a header");
  checkReplaceable(files.weights, runtime::isWeightsFile, "a weights file");
  compilation->lowerTo(Stage::Loops);
  writeLibrary(*compilation, built);
  for (auto part : parts)
    moveFile(built.*part, files.*part);
  return files;
}

std::string runPassesOnFile(StringRef path, ArrayRef<std::string> passes, StringRef output,
                            const Options &options, const Reporter &reporter) {
  auto lookUp = [](ArrayRef<std::string> names) {
    return llvm::map_to_vector(names, [](StringRef name) { return passNamed(name); });
  };
  auto chosen = lookUp(passes);
  Compilation compilation(options, reporter);
  compilation.parse(path);
  FileLedger::checkWritable(output);
  if (std::vector<std::string> replay = compilation.takeReplay(); chosen.empty())
    chosen = lookUp(replay);
  if (!chosen.empty()) {
    compilation.checkPassesFit(chosen);
    compilation.run(chosen);
  }
  return emit(compilation, Stage::Loops, output);
}

} // namespace glassine
