#include "cli/InputOptions.h"

#include "compile/InputChecks.h"
#include "formats/Json.h"
#include "formats/TensorFiles.h"
#include "session/inputs/Feeds.h"
#include "support/Error.h"
#include "support/Suggest.h"
#include "tools/diff/Reference.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace glassine {

namespace fs = llvm::sys::fs;

static SmallVector<StringRef> inputNames(const Signature &signature) {
  SmallVector<StringRef> names;
  for (const auto *inputs : {&signature.inputs, &signature.overridable})
    for (const Declaration &input : *inputs)
      names.push_back(input.name);
  return names;
}

/// Whether the text is a tensor itself, and not a file's name.
static bool isLiteral(StringRef text) {
  double number = 0;
  StringRef value = text.trim();
  return !fs::exists(text) &&
         (value.starts_with("[") || value.starts_with("{") || value.starts_with("\"") ||
          value == "null" || value == "true" || value == "false" ||
          (!value.empty() && llvm::to_float(value, number)));
}

/// The values of an .npz file, or of a JSON object by name. Absent for any other argument,
/// such as the value of `only`, the input that needs no name.
static std::optional<std::vector<NamedTensor>> readByName(StringRef text, const WantedTypes &wanted,
                                                          StringRef only) {
  if (text.ends_with_insensitive(".npz"))
    return readNpz(text, wanted);
  if (!isLiteral(text))
    return text.ends_with_insensitive(".json") ? readJsonObject(text, wanted, only) : std::nullopt;
  try {
    return text.ltrim().starts_with("{") ? parseJsonObject(text, wanted, only) : std::nullopt;
  } catch (const Error &error) {
    fail<InputError>("cannot read the value of -i: {0}", error.what());
  }
}

static NamedTensor readValue(StringRef text, const Declaration &input) {
  SmallVector<DType> wanted = typePathOf(input);
  WantedTypes byName{{input.name, wanted}};
  if (auto values = isLiteral(text) ? std::nullopt
                    : text.ends_with_insensitive(".npz")
                        ? std::optional(readWantedOfNpz(text, byName))
                        : readByName(text, byName, input.name))
    for (const NamedTensor &value : *values)
      if (value.name == input.name)
        return value;
  if (!isLiteral(text))
    return {input.name, readTensorFile(text, wanted).tensor};
  try {
    return {input.name, parseJsonTensor(text, wanted)};
  } catch (const Error &error) {
    fail<InputError>("cannot read the value of input '{0}': {1}", input.name, error.what());
  }
}

static std::vector<NamedTensor> readUnnamed(StringRef argument, const Signature &signature) {
  if (fs::is_directory(argument))
    return readDataSetInputs(argument, signature);

  SmallVector<StringRef> names = inputNames(signature);
  bool isSingle = signature.inputs.size() == 1;
  WantedTypes wanted;
  for (StringRef name : names)
    wanted[name.str()] = typePathOf(inputNamed(signature, name));
  if (auto values = readByName(argument, wanted, isSingle ? names[0] : "")) {
    std::vector<NamedTensor> &inputs = *values;
    if (llvm::any_of(inputs, [](const NamedTensor &one) { return isCapturedInput(one.name); }))
      return inputsAmong(inputs, signature);
    // NumPy's name for an array that was saved without one.
    if (isSingle && inputs.size() == 1 && inputs[0].name == "arr_0" &&
        !llvm::is_contained(names, "arr_0"))
      inputs[0].name = names[0];
    return inputs;
  }
  if (argument.ends_with_insensitive(".pb") &&
      !(isSingle && isList(typePathOf(signature.inputs[0]).front())))
    if (NamedTensor input = readTensorFile(argument, DType::F32);
        llvm::is_contained(names, input.name))
      return {input};
  if (names.empty())
    throw InputError("the model has no inputs");
  if (!isSingle)
    fail<InputError>(
        "it is unclear which input '{0}' is for\n  hint: write NAME={0}, with one of {1}", argument,
        quoteAll(names));
  return {readValue(argument, signature.inputs[0])};
}

std::vector<NamedTensor> readInputs(StringRef argument, const Signature &signature) {
  // Both names and paths may contain '=', so the longest name that fits wins.
  std::optional<StringRef> name;
  for (StringRef candidate : inputNames(signature))
    if (argument.starts_with((candidate + "=").str()) &&
        candidate.size() >= name.value_or("").size())
      name = candidate;
  if (!name && argument.contains('=') && !fs::exists(argument) && !isLiteral(argument))
    name = argument.split('=').first;
  if (!name)
    return readUnnamed(argument, signature);
  const Declaration &input = inputNamed(signature, *name);
  return {readValue(argument.drop_front(name->size() + 1), input)};
}

void InputOptions::declare(Parser &parser) {
  parser.group("Inputs");
  parser.option("-i,--input", "[NAME=]VALUE",
                "A .npy, .pb or .json file, or JSON such as '[1, 2]'. Without a name: the only "
                "input, an .npz file or a JSON object of inputs by name, or a folder with an ONNX "
                "test data set",
                [this](StringRef text) { arguments.push_back(text.str()); });
  parser.option("--fill", "NAME=HOW", "Make an input up: zeros, ones or int:LO:HI (inclusive)",
                [this](StringRef text) {
                  auto [name, how] = splitAssignment(text, "NAME=zeros|ones|int:LO:HI");
                  makeUp.fills[name] = Fill::parse(how);
                });
  parser.flag("--fill-missing", "Make up the inputs that no -i gives; the default without -i",
              [this] { fillMissing = true; });
  parser.option("--seed", "N", "The seed of made-up inputs (default: 0)",
                [this](StringRef text) { makeUp.seed = parseCount(text); });
  parser.output("--save-inputs", "FILE.npz", "Write all the inputs, before the run", savePath);
}

bool InputOptions::defaultTo(std::vector<std::string> values) {
  if (!arguments.empty() || !makeUp.fills.empty())
    return false;
  arguments = std::move(values);
  return true;
}

std::vector<NamedTensor> InputOptions::gather(const Session &session, const Reporter &reporter,
                                              const Signature *known) const {
  const Signature &all = known ? *known : session.signature();
  SmallVector<StringRef> ownNames = inputNames(session.signature()), allNames = inputNames(all);
  std::vector<NamedTensor> inputs, others;
  for (const std::string &argument : arguments)
    for (NamedTensor &input : readInputs(argument, all))
      (llvm::is_contained(ownNames, input.name) || !llvm::is_contained(allNames, input.name)
           ? inputs
           : others)
          .push_back(std::move(input));
  MakeUp request = makeUp;
  request.allMissing = fillMissing || arguments.empty();
  makeUpInputs(session, request, inputs, reporter);
  llvm::append_range(inputs, others);
  if (!savePath.empty()) {
    checkFeeds(all, inputs);
    writeNpz(savePath, inputs);
  }
  return inputs;
}

} // namespace glassine
