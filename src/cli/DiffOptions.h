#pragma once

#include "cli/InputOptions.h"
#include "inspect/Diff.h"

namespace glassine {

/// The arguments of every command that compares a run with a reference.
class DiffArguments {
public:
  void declare(Parser &parser);

  /// Whether `--against` was given.
  bool hasReference() const { return !against.empty(); }

  /// Opens the reference. If inputs were saved with it, they become the default of `inputs`.
  DiffOptions resolve(const Session &session, InputOptions &inputs, const Reporter &reporter) const;

private:
  std::string against, mapPath;
  Tolerance tolerance;
};

} // namespace glassine
