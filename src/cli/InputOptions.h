#pragma once

#include "cli/Command.h"
#include "session/inputs/MadeUpInputs.h"

namespace glassine {

/// The tensors that one `-i` argument stands for. Throws `InputError`.
std::vector<NamedTensor> readInputs(StringRef argument, const Signature &signature);

/// The arguments of every command that runs a model.
class InputOptions {
public:
  void declare(Parser &parser);

  /// Whether the user gave, made up or saved any input.
  bool isUsed() const {
    return !arguments.empty() || !makeUp.fills.empty() || fillMissing || !savePath.empty();
  }

  /// Takes these as the values of `-i`, unless the user gave any or asked for made-up inputs.
  /// Returns whether it did.
  bool defaultTo(std::vector<std::string> values);

  /// Reads the inputs, makes up the rest as asked, and saves them if asked.
  /// `known`, if given, has further inputs that may be read, which the session does not take.
  std::vector<NamedTensor> gather(const Session &session, const Reporter &reporter,
                                  const Signature *known = nullptr) const;

private:
  std::vector<std::string> arguments;
  MakeUp makeUp;
  bool fillMissing = false;
  std::string savePath;
};

} // namespace glassine
