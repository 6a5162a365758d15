#pragma once

#include "cli/Command.h"
#include "driver/MadeUpInputs.h"

namespace glassine {

/// The tensors that one `-i` argument stands for. Throws `InputError`.
std::vector<NamedTensor> readInputs(StringRef argument, const Signature &signature);

/// The arguments of every command that runs a model.
class InputOptions {
public:
  void declare(Parser &parser);

  /// Values of `-i` that hold unless the user gave any, or asked for made-up inputs.
  void defaultTo(std::vector<std::string> values);
  /// Those of them that hold.
  ArrayRef<std::string> defaults() const { return implied; }

  /// Reads the inputs, makes up the rest as asked, and saves them if asked.
  std::vector<NamedTensor> gather(const Session &session, const Reporter &reporter) const;

private:
  std::vector<std::string> arguments, implied;
  MakeUp makeUp;
  bool fillMissing = false;
  std::string savePath;
};

} // namespace glassine
