#include "cli/Console.h"
#include "cli/ModelOptions.h"
#include "support/Error.h"
#include "support/Table.h"
#include "transform/simplify/Simplify.h"

namespace glassine {
namespace {

int64_t nodeCount(const ModelSize &size) {
  int64_t count = 0;
  for (const auto &entry : size.opCounts)
    count += entry.second;
  return count;
}

llvm::json::Value toJson(const ModelSize &size) {
  return llvm::json::Object{{"op_counts", jsonCounts(size.opCounts)},
                            {"nodes", nodeCount(size)},
                            {"initializers", size.initializers},
                            {"bytes", size.bytes}};
}

std::string toTable(SimplifyResult result) {
  Table table({"Op", "Before", "After"});
  for (const auto &[op, count] : result.before.opCounts)
    table.add({op, std::to_string(count), std::to_string(result.after.opCounts[op])});
  table.add({"All nodes", std::to_string(nodeCount(result.before)),
             std::to_string(nodeCount(result.after))});
  table.add({"Initializers", std::to_string(result.before.initializers),
             std::to_string(result.after.initializers)});
  table.add({"Size", formatBytes(result.before.bytes), formatBytes(result.after.bytes)});
  return table.str();
}

class SimplifyCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.group("Outputs");
    parser.output("-o,--output", "OUT.onnx", "The simplified model", outputPath);
    parser.flag("--json", "Print the counts and sizes as JSON", [this] { json = true; });
    model.declare(parser, "An .onnx or .onnxtxt file");
    parser.examples({"glassine simplify bert.onnx -o small.onnx",
                     "glassine simplify bert.onnx --dim batch=1 -o small.onnx"});
  }

  int run() override {
    if (outputPath.empty())
      throw Error("nothing to write\n  hint: name the new model with -o OUT.onnx");
    SimplifyResult result = simplifyModel(ModelSource::fromPath(model.path), outputPath,
                                          model.resolve(), consoleReporter());
    if (json) {
      printJson(llvm::json::Object{{"before", toJson(result.before)},
                                   {"after", toJson(result.after)},
                                   {"external_data", textOrNull(result.externalData)}});
      return 0;
    }
    print(toTable(result));
    if (!result.externalData.empty())
      report(Severity::Note, format("the weights are in '{0}'", result.externalData));
    return 0;
  }

private:
  ModelOptions model;
  std::string outputPath;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeSimplifyCommand() { return std::make_unique<SimplifyCommand>(); }

} // namespace glassine
