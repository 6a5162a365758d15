#include "cli/Console.h"
#include "cli/ModelOptions.h"
#include "compile/Compile.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {
namespace {

class OptCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.positional("FILE", path, "IR, as 'glassine compile --emit' prints it, or - for stdin");
    parser.output("-o,--output", "FILE", "Write the result as a dump that can be resumed", output);
    parser.option("--passes", "A,B", "The passes to run, in this order (default: a reproducer's)",
                  [this](StringRef names) {
                    for (StringRef name : llvm::split(names, ','))
                      passes.push_back(name.trim().str());
                  });
    declareEngineOptions(parser, options);
    declareWatchOptions(parser, options.watch);
    parser.examples({"glassine opt graph.mlir --passes fold-constants,simplify",
                     "glassine opt kernels.mlir --passes generate-loops --cpu haswell",
                     "glassine opt reproducer.mlir"});
  }

  int run() override {
    std::string text = runPassesOnFile(path == "-" ? "/dev/stdin" : path, passes, output, options,
                                       consoleReporter());
    if (output.empty())
      print(text);
    return 0;
  }

private:
  std::string path, output;
  std::vector<std::string> passes;
  Options options;
};

} // namespace

std::unique_ptr<Command> makeOptCommand() { return std::make_unique<OptCommand>(); }

} // namespace glassine
