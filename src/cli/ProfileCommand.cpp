#include "cli/Console.h"
#include "cli/InputOptions.h"
#include "cli/ModelOptions.h"
#include "tools/profile/Profile.h"

namespace glassine {
namespace {

class ProfileCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.group("Profile");
    parser.option("--runs", "N", "Timed runs (default: 20)",
                  [this](StringRef n) { request.runs = parseCount(n); });
    parser.option("--warmup", "N", "Untimed runs before them (default: 3)",
                  [this](StringRef n) { request.warmup = parseCount(n); });
    parser.option("--by", "kernel|op|module", "What a row is (default: kernel)",
                  [this](StringRef name) { request.by = ProfileRequest::groupingNamed(name); });
    parser.option("--depth", "N", "With --by module: how many parts of the path to keep",
                  [this](StringRef n) { request.depth = parseCount(n); });
    parser.option("--sort", "time|waste", "Waste is the time beyond the machine's limits",
                  [this](StringRef name) { request.sort = ProfileRequest::orderNamed(name); });
    parser.output("--trace-out", "FILE.json", "Write the runs for Perfetto", request.tracePath);
    parser.flag("--json", "Print the profile as JSON", [this] { json = true; });
    inputOptions.declare(parser);
    model.declare(parser, "An .onnx or .onnxtxt file, or a compiled library");
    parser.examples({"glassine profile resnet.onnx --threads 1 --sort waste",
                     "glassine profile bert.onnx -i inputs.npz --by module --depth 3"});
  }

  int run() override {
    Reporter reporter = consoleReporter(json);
    Session session = Session::fromPath(model.path, model.resolve(), reporter);
    Profile result = profile(session, inputOptions.gather(session, reporter), request);
    json ? printJson(toJson(result)) : print(toText(result));
    return 0;
  }

private:
  ModelOptions model;
  InputOptions inputOptions;
  ProfileRequest request;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeProfileCommand() { return std::make_unique<ProfileCommand>(); }

} // namespace glassine
