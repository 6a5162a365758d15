#pragma once

#include "formats/TensorFiles.h"
#include "session/Session.h"
#include "tools/observe/Samples.h"

namespace glassine {

/// What `diff` compares a run with. With no tensors, model or engine, it is the interpreter.
struct Reference {
  /// Opens "reference", an .npz file, a folder with an ONNX test data set, or another model, which
  /// is compiled as `session` was. Throws `InputError` or `ModelError`.
  static Reference open(StringRef path, const Session &session, const Reporter &reporter);

  bool isInterpreter() const { return !saved && !model && !engine; }

  /// The model's inputs, and those that only the reference's model has, such as the position_ids
  /// that one export of a decoder takes and another works out.
  Signature inputsOfBoth(const Signature &signature) const;
  /// The samples, with the inputs that are only the reference's moved to `otherInputs`.
  Samples divide(Samples samples, const Signature &signature) const;

  std::string title = "the float64 interpreter";
  /// The reference's tensors, in the order in which they were computed.
  std::optional<std::vector<NamedTensor>> saved;
  std::shared_ptr<const Session> model;
  /// Runs the same model in another engine, and returns all its tensors.
  std::function<std::vector<NamedTensor>(ArrayRef<NamedTensor> inputs)> engine;
  /// Whether a tensor may be paired by its values, and not only by its name.
  bool pairsByValue = false;
};

/// Whether it is the name under which `glassine.torch.capture` saves an input.
inline bool isCapturedInput(StringRef name) { return name.starts_with("#input:"); }

/// The model's inputs among saved tensors, under the model's names. Those of a PyTorch capture are
/// matched by order unless their names fit.
std::vector<NamedTensor> inputsAmong(ArrayRef<NamedTensor> saved, const Signature &signature);

/// The types of the model's inputs and outputs, by which lists are read from an .npz file.
WantedTypes portTypesOf(const Signature &signature);

/// The inputs in an ONNX test data set. Throws `InputError`.
std::vector<NamedTensor> readDataSetInputs(StringRef folder, const Signature &signature);

/// Reads a JSON object of names. Throws `InputError`.
std::map<std::string, std::string> readNameMap(StringRef path);

} // namespace glassine
