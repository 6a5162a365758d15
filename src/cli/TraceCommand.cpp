#include "cli/Console.h"
#include "cli/InputOptions.h"
#include "cli/ModelOptions.h"
#include "support/Error.h"
#include "tools/trace/Trace.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {
namespace {

/// Takes "0,3" and, as errors print an element, "[0, 3]".
Extents parseIndices(StringRef text) {
  Extents indices;
  text = text.trim("[] ");
  if (!text.empty())
    for (StringRef index : llvm::split(text, ','))
      indices.push_back(parseCount(index.trim()));
  return indices;
}

class TraceCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.group("Trace");
    parser.option("--node", "SELECTOR", "The node whose loops to trace", request.node);
    parser.option("--at", "I,J,K", "Only what this element of its output depends on",
                  [this](StringRef text) { request.at = parseIndices(text); });
    parser.option("--limit", "N", "The most lines to log, or 0 for all (default: 1000)",
                  [this](StringRef count) { request.limit = parseCount(count); });
    parser.flag("--optimized", "Trace the real fused kernel, lane by lane",
                [this] { request.optimized = true; });
    parser.flag("--json", "Print the log as JSON", [this] { json = true; });
    inputOptions.declare(parser);
    model.declare(parser, "An .onnx or .onnxtxt file");
    parser.examples({"glassine trace digits.onnx -i seven.npy --node /fc/Gemm --at 0,7",
                     "glassine trace digits.onnx --node op:Softmax --optimized"});
  }

  int run() override {
    if (request.node.empty())
      throw Error("nothing to trace\n  hint: name a node with --node");
    Reporter reporter = consoleReporter(json);
    Session session = Session::fromPath(model.path, model.resolve(), reporter);
    TraceResult trace = traceNode(session, inputOptions.gather(session, reporter), request);
    json ? printJson(toJson(trace)) : print(toText(trace));
    if (!trace.error.empty())
      throw RunError(trace.error);
    return 0;
  }

private:
  ModelOptions model;
  InputOptions inputOptions;
  TraceRequest request;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeTraceCommand() { return std::make_unique<TraceCommand>(); }

} // namespace glassine
