#include "cli/Console.h"
#include "cli/ModelOptions.h"
#include "compile/Compile.h"
#include "support/Error.h"
#include "support/Printable.h"

namespace glassine {
namespace {

class CompileCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.group("Outputs");
    parser.output("-o,--output", "FILE",
                  "The library, beside which go its header and weights; or a file for --emit",
                  outputPath);
    parser.option("--emit", "STAGE", "graph, optimized, kernels, loops, llvm, asm, or so (default)",
                  [this](StringRef name) { stage = stageNamed(name); });
    parser.flag("--json", "Print the files' paths, or the text, as JSON", [this] { json = true; });
    model.declare(parser, "An .onnx or .onnxtxt file, or an .mlir dump of a stage");
    parser.option("--target", "TRIPLE",
                  "x86_64-linux-gnu or aarch64-linux-gnu (default: the host's)", target);
    declareWatchOptions(parser, model.watch());
    parser.examples({"glassine compile digits.onnx -o libdigits.so",
                     "glassine compile resnet.onnx --cpu haswell --dim batch=1 -o libresnet.so",
                     "glassine compile digits.onnx --target aarch64-linux-gnu -o libdigits.so",
                     "glassine compile digits.onnx --emit kernels",
                     "glassine compile digits.onnx -o libdigits.so --remarks --time-passes"});
  }

  int run() override {
    if (stage == Stage::Library && outputPath.empty())
      throw Error("nothing to write\n  hint: name the library with -o libmodel.so, or print a "
                  "stage with --emit");
    Options options = model.resolve();
    options.code.target = target;
    CompileSource source = CompileSource::fromPath(model.path);
    if (stage == Stage::Library)
      writeLibrary(source, options);
    else
      writeText(source, options);
    return 0;
  }

private:
  void writeLibrary(const CompileSource &source, const Options &options) const {
    LibraryFiles files = compileToLibrary(source, outputPath, options, consoleReporter(json));
    if (json)
      printJson(llvm::json::Object{{"library", jsonText(files.library)},
                                   {"header", jsonText(files.header)},
                                   {"weights", jsonText(files.weights)}});
    else
      for (const std::string &file : {files.library, files.header, files.weights})
        print(printable(file) + "\n");
  }

  void writeText(const CompileSource &source, const Options &options) const {
    std::string text = compileToText(source, stage, outputPath, options, consoleReporter(json));
    bool toFile = !outputPath.empty();
    if (json)
      printJson(
          llvm::json::Object{{"stage", nameOf(stage)},
                             {toFile ? "file" : "text", jsonText(toFile ? outputPath : text)}});
    else if (!toFile)
      print(text);
  }

  ModelOptions model;
  Stage stage = Stage::Library;
  std::string outputPath, target;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeCompileCommand() { return std::make_unique<CompileCommand>(); }

} // namespace glassine
