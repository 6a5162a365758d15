#include "cli/Console.h"
#include "cli/DiffOptions.h"
#include "cli/ModelOptions.h"
#include "tools/report/Report.h"

namespace glassine {
namespace {

class ReportCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.group("Report");
    parser.output("-o,--output", "R.html", "The page", request.path);
    parser.option("--runs", "N", "Timed runs (default: 20, or down to 3 for a slow model)",
                  [this](StringRef n) { request.runs = parseCount(n); });
    parser.option("--warmup", "N", "Untimed runs before them (default: up to 3)",
                  [this](StringRef n) { request.warmup = parseCount(n); });
    parser.flag("--json", "Print what stands out as JSON", [this] { json = true; });
    diffArguments.declare(parser);
    diffArguments.noteRunOptions(parser);
    inputOptions.declare(parser);
    model.declare(parser, "An .onnx or .onnxtxt file");
    parser.examples({"glassine report resnet.onnx -o resnet.html",
                     "glassine report int8.onnx -i inputs.npz --against float.onnx -o int8.html"});
  }

  int run() override {
    if (request.path.empty())
      throw Error("nothing to write\n  hint: name the page with -o R.html");
    Reporter reporter = consoleReporter(json);
    Session session = Session::fromPath(model.path, model.resolve(), reporter);
    DiffOptions comparison = diffArguments.resolve(session, model.path, inputOptions, reporter);
    if (diffArguments.hasReference())
      request.comparison = comparison;
    else if (comparison.tolerance.relative || comparison.tolerance.absolute ||
             !comparison.map.empty())
      throw Error("there is nothing to compare with\n  hint: add --against");

    // The report lists the notes too, so that its readers know which inputs were made up.
    Reporter noting = reporter;
    noting.note = [&](const std::string &note) {
      reporter.note(note);
      request.notes.push_back(note);
    };
    Samples samples = diffArguments.samples(session, comparison.against, inputOptions, noting);
    Report result = writeReport(session, samples, request, reporter);
    json ? printJson(toJson(result)) : print(toText(result));
    if (!result.error.empty())
      throw RunError(result.error);
    return 0;
  }

private:
  ModelOptions model;
  InputOptions inputOptions;
  DiffArguments diffArguments;
  ReportRequest request;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeReportCommand() { return std::make_unique<ReportCommand>(); }

} // namespace glassine
