#include "cli/Console.h"
#include "cli/InputOptions.h"
#include "cli/ModelOptions.h"
#include "tools/diff/reduce/Extract.h"

namespace glassine {
namespace {

class ExtractCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.group("Extract");
    parser.option("--from", "TENSOR", "A tensor that becomes an input (default: the model's own)",
                  [this](StringRef name) { request.from.push_back(name.str()); });
    parser.option("--to", "TENSOR", "A tensor that becomes an output",
                  [this](StringRef name) { request.to.push_back(name.str()); });
    parser.option("-o,--output", "DIR", "The folder for model.onnx and test_data_set_0",
                  request.folder);
    parser.flag("--json", "Print what was written as JSON", [this] { json = true; });
    inputOptions.declare(parser);
    model.declare(parser, "An .onnx or .onnxtxt file");
    parser.examples({"glassine extract resnet.onnx --to pooled -i cat.npy -o features",
                     "glassine extract bert.onnx --from hidden.3 --to hidden.4 -o layer4"});
  }

  int run() override {
    if (request.folder.empty())
      throw Error("nowhere to write\n  hint: name the folder with -o DIR");
    Reporter reporter = consoleReporter(json);
    Session session = Session::fromPath(model.path, model.resolve(), reporter);
    Extract result = extract(session, inputOptions.gather(session, reporter), request);
    json ? printJson(toJson(result)) : print(toText(result));
    return 0;
  }

private:
  ModelOptions model;
  InputOptions inputOptions;
  ExtractRequest request;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeExtractCommand() { return std::make_unique<ExtractCommand>(); }

} // namespace glassine
