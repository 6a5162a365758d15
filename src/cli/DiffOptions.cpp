#include "cli/DiffOptions.h"

#include "cli/OnnxRuntimeReference.h"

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
  parser.option(
      "--against", "WHAT",
      "reference (the float64 interpreter), onnxruntime, an .npz file of tensors, an ONNX "
      "test data set, or another model",
      against);
  parser.option("--ort-level", "LEVEL",
                "How far ONNX Runtime optimises: disable, basic, extended or all (the default)",
                ortLevel);
  parser.option("--samples", "DIR", "Run on each .npz file of inputs in the folder", samplesFolder);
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
  bool isOnnxRuntime = against == "onnxruntime";
  if (!ortLevel.empty() && !isOnnxRuntime)
    throw Error("--ort-level is for ONNX Runtime\n  hint: add --against onnxruntime");
  if (!hasReference())
    return options;
  options.against = isOnnxRuntime
                        ? onnxRuntimeReference(session, ortLevel.empty() ? "all" : ortLevel)
                        : Reference::open(against, session, reporter);
  if (!options.against.saved || !samplesFolder.empty())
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

Samples DiffArguments::samples(const Session &session, const Reference &reference,
                               const InputOptions &inputs, const Reporter &reporter) const {
  Signature both = reference.inputsOfBoth(session.signature());
  if (samplesFolder.empty())
    return oneSample(inputs.gather(session, reporter, &both));
  if (inputs.isUsed())
    throw Error("--samples gives all the inputs, so it goes with no other option for them\n"
                "  hint: --bind fixes an input for all samples");
  return samplesIn(samplesFolder, both);
}

} // namespace glassine
