#include "tools/diff/Reference.h"

#include "compile/InputChecks.h"
#include "formats/TensorFiles.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

namespace glassine {

namespace fs = llvm::sys::fs;

/// input_0.pb or output_0.pb and so on, each for the port that it names, or else in order.
static std::vector<NamedTensor> readDataSet(StringRef folder, StringRef side,
                                            ArrayRef<Declaration> ports) {
  std::vector<NamedTensor> tensors;
  for (size_t index = 0;; ++index) {
    std::string file = format("{0}/{1}_{2}.pb", folder, side, index);
    if (!fs::exists(file))
      break;
    NamedTensor &read = tensors.emplace_back(
        readTensorFile(file, index < ports.size() ? typePathOf(ports[index]).front() : DType::F32));
    if (llvm::any_of(ports, [&](const Declaration &port) { return port.name == read.name; }))
      continue;
    if (index >= ports.size())
      fail<InputError>("'{0}' is one {1} more than the model has", file, side);
    read.name = ports[index].name;
  }
  if (tensors.empty())
    fail<InputError>("the folder '{0}' has no {1}_0.pb\n"
                     "  hint: give one ONNX test data set, such as test_data_set_0",
                     folder, side);
  return tensors;
}

std::vector<NamedTensor> readDataSetInputs(StringRef folder, const Signature &signature) {
  std::vector<Declaration> ports = signature.inputs;
  llvm::append_range(ports, signature.overridable);
  return readDataSet(folder, "input", ports);
}

WantedTypes portTypesOf(const Signature &signature) {
  WantedTypes wanted;
  for (const auto *ports : {&signature.inputs, &signature.outputs})
    for (const Declaration &port : *ports)
      wanted[port.name] = typePathOf(port);
  return wanted;
}

Reference Reference::open(StringRef path, const Session &session, const Reporter &reporter) {
  if (path == "reference")
    return {};
  Reference reference{.title = format("'{0}'", path)};
  if (fs::is_directory(path)) {
    reference.saved = readDataSet(path, "output", session.signature().outputs);
    if (fs::exists(path + "/input_0.pb"))
      llvm::append_range(*reference.saved, readDataSetInputs(path, session.signature()));
  } else if (path.ends_with_insensitive(".npz")) {
    reference.saved = readNpz(path, portTypesOf(session.signature()));
    reference.pairsByValue = true;
  } else if (path.ends_with_insensitive(".npy") || path.ends_with_insensitive(".pb")) {
    reference.saved = {readTensorFile(path, DType::F32)};
    ArrayRef<Declaration> outputs = session.signature().outputs;
    if (std::string &name = reference.saved->front().name; name.empty())
      name = outputs.size() == 1 ? outputs.front().name : "arr_0";
    reference.pairsByValue = true;
  } else {
    const Options &ours = session.options();
    Options options{.customOps = ours.customOps, .threads = ours.threads, .cache = ours.cache};
    reference.model = std::make_shared<Session>(Session::fromPath(path, options, reporter));
  }
  return reference;
}

static bool hasInput(const Signature &signature, StringRef name) {
  return llvm::any_of(llvm::concat<const Declaration>(signature.inputs, signature.overridable),
                      [&](const Declaration &input) { return input.name == name; });
}

Signature Reference::inputsOfBoth(const Signature &signature) const {
  Signature both = signature;
  if (model)
    llvm::copy_if(model->signature().inputs, std::back_inserter(both.overridable),
                  [&](const Declaration &input) { return !hasInput(signature, input.name); });
  return both;
}

Samples Reference::divide(Samples samples, const Signature &signature) const {
  return [samples = std::move(samples), signature, both = inputsOfBoth(signature)](auto visit) {
    samples([&](Sample sample) {
      for (NamedTensor &input : std::exchange(sample.inputs, {}))
        (hasInput(signature, input.name) || !hasInput(both, input.name) ? sample.inputs
                                                                        : sample.otherInputs)
            .push_back(std::move(input));
      visit(sample);
    });
  };
}

/// For each input in turn, the next argument that fits it.
template <typename Inputs, typename Arguments, typename Fits>
static std::vector<const NamedTensor *> takeInTurn(Inputs inputs, Arguments arguments, Fits fits) {
  std::vector<const NamedTensor *> taken;
  auto input = inputs.begin();
  for (const NamedTensor &argument : arguments) {
    if (input != inputs.end() && fits(*input, argument.tensor)) {
      taken.push_back(&argument);
      ++input;
    }
  }
  return taken;
}

/// An exporter keeps the order of the arguments, but drops those that it does not need. Empty if
/// types and shapes leave it open which those were.
static std::vector<const NamedTensor *> argumentsFor(ArrayRef<Declaration> inputs,
                                                     ArrayRef<NamedTensor> arguments) {
  if (inputs.size() == arguments.size())
    return takeInTurn(inputs, arguments, [](auto &, auto &) { return true; });
  // Sizes are matched only in a second pass, so that an argument of the wrong size is reported as
  // such.
  for (bool bySize : {false, true}) {
    auto fits = [&](const Declaration &input, const Tensor &tensor) {
      return input.dtype && isFloat(*input.dtype) == isFloat(tensor.dtype()) &&
             (!input.shape || input.shape->size() == tensor.shape().size()) &&
             (!bySize || fitsShape(input, tensor.shape()));
    };
    auto earliest = takeInTurn(inputs, arguments, fits);
    auto latest = takeInTurn(llvm::reverse(inputs), llvm::reverse(arguments), fits);
    if (earliest.size() == inputs.size() && llvm::equal(earliest, llvm::reverse(latest)))
      return earliest;
  }
  return {};
}

std::vector<NamedTensor> inputsAmong(ArrayRef<NamedTensor> saved, const Signature &signature) {
  std::vector<NamedTensor> named, captured;
  for (const auto &[key, tensor] : saved) {
    StringRef name = isCapturedInput(key) ? StringRef(key).split(':').second : key;
    if (isCapturedInput(key))
      captured.push_back({name.str(), tensor});
    if (llvm::any_of(signature.inputs, [&](auto &input) { return input.name == name; }))
      named.push_back({name.str(), tensor});
  }
  // Those whose names fit keep them, and the others take the remaining inputs in order.
  auto isTaken = [&](const auto &one) {
    return llvm::any_of(named, [&](const NamedTensor &other) { return other.name == one.name; });
  };
  std::vector<Declaration> open = signature.inputs;
  std::erase_if(open, isTaken);
  std::erase_if(captured, isTaken);
  for (auto [input, argument] : llvm::zip(open, argumentsFor(open, captured)))
    named.push_back({input.name, argument->tensor});
  return named;
}

std::map<std::string, std::string> readNameMap(StringRef path) {
  auto names = llvm::json::parse<std::map<std::string, std::string>>(
      decodeText(mapFile(path).bytes), "the map");
  if (!names)
    fail<InputError>("cannot read '{0}': {1}\n"
                     "  hint: a map is a JSON object: {{\"name in the reference\": \"tensor\"}",
                     path, llvm::toString(names.takeError()));
  return *names;
}

} // namespace glassine
