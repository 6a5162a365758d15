#pragma once

#include "cli/InputOptions.h"
#include "tools/diff/Diff.h"

namespace glassine {

/// The arguments of every command that compares a run with a reference.
class DiffArguments {
public:
  void declare(Parser &parser);
  /// The options that are declared after this go into the `trace` command that a finding shows.
  void noteRunOptions(Parser &parser) { parser.echoTo(runOptions); }

  /// Whether `--against` was given.
  bool hasReference() const { return !against.empty(); }

  /// Opens the reference. If inputs were saved with it, they become the default of `inputs`.
  DiffOptions resolve(const Session &session, StringRef modelPath, InputOptions &inputs,
                      const Reporter &reporter) const;

  /// Those of `--samples`, or else the one set of inputs that `inputs` gathers.
  Samples samples(const Session &session, const Reference &reference, const InputOptions &inputs,
                  const Reporter &reporter) const;

private:
  std::string against, ortLevel, mapPath, samplesFolder;
  Tolerance tolerance;
  std::vector<std::string> runOptions;
};

} // namespace glassine
