#include "cli/DiffOptions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace glassine {

static double parseTolerance(StringRef text) {
  double number = 0;
  if (text.empty() || !llvm::to_float(text, number) || !(number >= 0))
    fail<Error>("'{0}' is not a number of 0 or more", text);
  return number;
}

void DiffArguments::declare(Parser &parser) {
  parser.group("Diff");
  parser.option("--against", "WHAT",
                "reference (the float64 interpreter), an .npz file of tensors, an ONNX test data "
                "set, or another model",
                against);
  parser.option("--map", "FILE", "A JSON object that pairs the reference's names with tensors",
                mapPath);
  parser.option("--rtol", "X", "The error allowed, as a fraction of the expected element",
                [this](StringRef text) { tolerance.relative = parseTolerance(text); });
  parser.option("--atol", "X", "The error allowed besides (default: what rounding may cause)",
                [this](StringRef text) { tolerance.absolute = parseTolerance(text); });
}

DiffOptions DiffArguments::resolve(const Session &session, StringRef modelPath,
                                   InputOptions &inputs, const Reporter &reporter) const {
  DiffOptions options{.tolerance = tolerance, .traceArguments = {modelPath.str()}};
  llvm::append_range(options.traceArguments, runOptions);
  if (!mapPath.empty())
    options.map = readNameMap(mapPath);
  if (!hasReference())
    return options;
  options.against = Reference::open(against, session, reporter);
  if (!options.against.saved)
    return options;

  ArrayRef<NamedTensor> saved = *options.against.saved;
  std::vector<std::string> arguments;
  if (llvm::sys::fs::exists(against + "/input_0.pb") ||
      llvm::any_of(saved, [](const NamedTensor &one) { return isCapturedInput(one.name); }))
    arguments = {against};
  else
    for (const NamedTensor &input : inputsAmong(saved, session.signature()))
      arguments.push_back(input.name + "=" + against);
  if (inputs.defaultTo(arguments))
    for (const std::string &argument : arguments)
      llvm::append_values(options.traceArguments, "-i", argument);
  return options;
}

} // namespace glassine
