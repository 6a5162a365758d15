#include "cli/Console.h"
#include "cli/DiffOptions.h"
#include "cli/ModelOptions.h"

namespace glassine {
namespace {

class DiffCommand : public Command {
public:
  void declare(Parser &parser) override {
    arguments.declare(parser);
    parser.option("--save-repro", "DIR",
                  "Write the smallest model that shows the finding, with its inputs and outputs",
                  reproFolder);
    parser.flag("--pairs", "List which tensor of the reference was compared with which",
                [this] { pairs = true; });
    parser.flag("--json", "Print every tensor's errors as JSON", [this] { json = true; });
    arguments.noteRunOptions(parser);
    inputOptions.declare(parser);
    model.declare(parser, "An .onnx or .onnxtxt file");
    parser.examples({"glassine diff digits.onnx -i seven.npy",
                     "glassine diff resnet.onnx --against pytorch.npz --save-repro repro",
                     "glassine diff bert-int8.onnx --against bert.onnx -i tokens.npz",
                     "glassine diff bert.onnx --against onnxruntime --samples recorded/bert"});
  }

  int run() override {
    Reporter reporter = consoleReporter(json);
    Session session = Session::fromPath(model.path, model.resolve(), reporter);
    DiffOptions options = arguments.resolve(session, model.path, inputOptions, reporter);
    options.reproFolder = reproFolder;
    DiffResult result =
        diff(session, arguments.samples(session, options.against, inputOptions, reporter), options,
             reporter);
    json ? printJson(toJson(result)) : print(toText(result, pairs));
    return result.first ? 1 : 0;
  }

private:
  ModelOptions model;
  InputOptions inputOptions;
  DiffArguments arguments;
  std::string reproFolder;
  bool json = false, pairs = false;
};

} // namespace

std::unique_ptr<Command> makeDiffCommand() { return std::make_unique<DiffCommand>(); }

} // namespace glassine
