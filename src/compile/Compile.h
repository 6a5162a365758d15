#pragma once

#include "compile/ModelSource.h"
#include "compile/Options.h"

/// Compilations whose result is text or files.
namespace glassine {

class Compilation;

/// What `compile` starts from: a model, or a dump of one of its stages.
class CompileSource {
public:
  CompileSource(ModelSource model) : model(std::move(model)) {}
  /// Throws `ModelError`.
  static CompileSource fromPath(StringRef path);
  static bool isDump(StringRef path) { return path.ends_with_insensitive(".mlir"); }

  /// Starts a compilation that can go on to `stage`. Throws `Error` if one of the `outputs` is also
  /// an input.
  std::unique_ptr<Compilation> start(Stage stage, ArrayRef<std::string> outputs, Options options,
                                     const Reporter &reporter) const;

private:
  CompileSource() = default;

  std::optional<ModelSource> model;
  std::string dump;
};

/// Any stage but the library, as text, which is also written to `path` unless that is empty.
std::string compileToText(const CompileSource &source, Stage stage, StringRef path, Options options,
                          const Reporter &reporter);

struct LibraryFiles {
  /// The header and the weights lie beside the library, under its name.
  explicit LibraryFiles(StringRef library);

  std::string library, header, weights;
};

/// Writes all three files, or else leaves those at their paths as they were.
LibraryFiles compileToLibrary(const CompileSource &source, StringRef path, Options options,
                              const Reporter &reporter);

/// Compiles a model and writes the three files in place. The options must have been through
/// `applyShapeOptions`.
void buildLibrary(const ModelSource &source, const LibraryFiles &files, const Options &options,
                  const Reporter &reporter);

/// The rest of `buildLibrary`, for a compilation at the `loops` stage. No pass may run afterwards.
void writeLibrary(Compilation &compilation, const LibraryFiles &files);

/// Parses a file of IR, runs the named passes on it in the order given, or else those of a
/// reproducer, and prints the result, which is also written to `output` unless that is empty.
std::string runPassesOnFile(StringRef path, ArrayRef<std::string> passes, StringRef output,
                            const Options &options, const Reporter &reporter);

} // namespace glassine
