#include "cli/Console.h"
#include "cli/InputOptions.h"
#include "cli/ModelOptions.h"
#include "cli/ProbeOptions.h"
#include "formats/TensorFiles.h"
#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/FileName.h"
#include "support/Files.h"
#include "support/Printable.h"
#include "support/TemporaryFolder.h"
#include "tensor/Print.h"
#include "tools/diff/reduce/Reproducer.h"
#include "tools/profile/Profile.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

namespace glassine {
namespace {

/// A name for a tensor's file that stays in its folder and is not yet `taken`.
std::string fileNameFor(StringRef tensor, llvm::StringSet<> &taken) {
  std::string stem = fileStemFor(tensor, "output"), name = stem;
  for (int count = 2; !taken.insert(name).second; ++count)
    name = format("{0}_{1}", stem, count);
  return name + ".npy";
}

void saveOutputs(StringRef path, std::vector<NamedTensor> outputs) {
  // A model may list one output twice.
  llvm::StringSet<> seen, taken;
  std::erase_if(outputs,
                [&](const NamedTensor &output) { return !seen.insert(output.name).second; });

  outputs = withoutLists(outputs);
  if (path.ends_with_insensitive(".npz"))
    return writeNpz(path, outputs);
  if (path.ends_with_insensitive(".npy") || path.ends_with_insensitive(".pb")) {
    if (outputs.size() != 1)
      fail<Error>("'{0}' can hold one tensor, but the model has {1} outputs\n"
                  "  hint: name an .npz file or a folder",
                  path, outputs.size());
    return writeTensorFile(path, outputs[0]);
  }
  if (std::error_code code = llvm::sys::fs::create_directories(path))
    fail<Error>("cannot make the folder '{0}': {1}", path, code.message());
  // No existing file is replaced until all the new ones are written.
  TemporaryFolder staging(path);
  std::vector<std::string> names;
  for (const NamedTensor &output : outputs) {
    const std::string &name = names.emplace_back(fileNameFor(output.name, taken));
    std::string file = format("{0}/{1}", path, name);
    if (llvm::sys::fs::is_directory(file))
      fail<Error>("cannot write '{0}': it is a folder", file);
    FileLedger::checkWritable(file);
    writeTensorFile(staging.file(name), output);
  }
  for (const std::string &name : names)
    moveFile(staging.file(name), format("{0}/{1}", path, name));
}

llvm::json::Value toJson(ArrayRef<NamedTensor> outputs) {
  llvm::json::Array entries;
  for (const auto &[name, tensor] : outputs)
    entries.push_back(llvm::json::Object{{"name", jsonText(name)},
                                         {"dtype", nameOf(tensor.dtype())},
                                         {"shape", llvm::json::Array(tensor.shape())}});
  return entries;
}

class RunCommand : public Command {
public:
  void declare(Parser &parser) override {
    inputOptions.declare(parser);
    parser.group("Outputs");
    parser.output("-o,--output", "FILE.npz|DIR", "Write the outputs instead of printing values",
                  outputPath);
    parser.flag("--json", "Print the outputs' names and types as JSON", [this] { json = true; });
    parser.flag("-v,--verbose", "Also print times and peak memory, to stderr",
                [this] { verbose = true; });
    probeOptions.declare(parser);
    parser.option("--save-repro", "DIR",
                  "On a finding or a failure, write the smallest model that has it too",
                  reproFolder);
    model.declare(parser, "An .onnx or .onnxtxt file, or a compiled library");
    declareWatchOptions(parser, model.watch());
    parser.examples({"glassine run digits.onnx -i seven.npy",
                     "glassine run bert.onnx -i input_ids='[[101, 2023, 102]]' --fill-missing",
                     "glassine run resnet.onnx --dim batch=4 --save-inputs in.npz -o out.npz",
                     "glassine run resnet.onnx --probe module:layer1 --check-nan",
                     "glassine run libdigits.so -i seven.npy"});
  }

  int run() override {
    Reporter reporter = consoleReporter(json);
    bool hasProbes = probeOptions.hasProbes();
    Session session = Session::fromPath(model.path, model.resolve(), reporter);
    std::vector<NamedTensor> inputs = inputOptions.gather(session, reporter), outputs;
    Observer observer(session);
    llvm::json::Array probes;
    std::optional<std::string> failure;
    try {
      std::vector<Tensor> results =
          hasProbes ? probeOptions.run(observer, inputs, json ? &probes : nullptr)
                    : session.run(inputs);
      for (auto [declared, tensor] : llvm::zip(session.signature().outputs, results))
        outputs.push_back({declared.name, tensor});
    } catch (const GuardError &) {
      if (!reproFolder.empty())
        saveFailureReproducer(session, inputs, reproFolder, reporter);
      throw;
    } catch (const RunError &error) {
      if (!reproFolder.empty())
        saveFailureReproducer(session, inputs, reproFolder, reporter);
      // The probes so far, or a check's finding, may explain the failure.
      if (!hasProbes && !probeOptions.hasChecks())
        throw;
      failure = error.what();
    }

    if (!outputPath.empty() && !failure)
      saveOutputs(outputPath, outputs);
    if (!json)
      printOutputs(outputs);
    llvm::json::Object document{{"outputs", toJson(outputs)}, {"probes", std::move(probes)}};
    std::optional<CheckResult> found =
        probeOptions.check(observer, inputs, json ? &document : nullptr);
    if (found && !failure && !reproFolder.empty())
      saveReproducer(session, inputs, *found, reproFolder, reporter);
    if (failure)
      document["error"] = jsonText(*failure);
    if (json)
      printJson(std::move(document));
    if (failure)
      throw RunError(*failure);
    if (verbose)
      printAside(measureTotals(session, inputs));
    return found ? 1 : 0;
  }

private:
  void printOutputs(ArrayRef<NamedTensor> outputs) const {
    for (const auto &[name, tensor] : outputs) {
      print(format("{0}: {1}\n", printable(name), tensor.describeType()));
      if (outputPath.empty())
        print(formatValues(tensor) + "\n");
    }
  }

  ModelOptions model;
  InputOptions inputOptions;
  ProbeOptions probeOptions;
  std::string outputPath, reproFolder;
  bool json = false, verbose = false;
};

} // namespace

std::unique_ptr<Command> makeRunCommand() { return std::make_unique<RunCommand>(); }

} // namespace glassine
