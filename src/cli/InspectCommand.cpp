#include "cli/Console.h"
#include "cli/ModelOptions.h"
#include "tools/summary/Summary.h"

namespace glassine {
namespace {

class InspectCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.group("Outputs");
    parser.flag("--ir", "Add the IR of the kernels and their steps", [this] { withIR = true; });
    parser.flag("--json", "Print it all as JSON", [this] { json = true; });
    model.declare(parser, "An .onnx or .onnxtxt file");
    parser.examples(
        {"glassine inspect resnet.onnx", "glassine inspect bert.onnx --dim batch=8 --json"});
  }

  int run() override {
    Summary summary = summarize(ModelSource::fromPath(model.path).load(), model.resolve(), withIR,
                                consoleReporter(json));
    json ? printJson(toJson(summary)) : print(toText(summary));
    return 0;
  }

private:
  ModelOptions model;
  bool withIR = false, json = false;
};

} // namespace

std::unique_ptr<Command> makeInspectCommand() { return std::make_unique<InspectCommand>(); }

} // namespace glassine
