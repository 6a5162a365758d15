#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace glassine {

using EnvironmentVariables = std::vector<std::pair<std::string, std::string>>;

/// What `glassine exec` asks of the processes below it. It reaches them in their environment.
struct ExecOptions {
  /// The defaults in a process that was not started under `exec`.
  static ExecOptions fromEnvironment();
  EnvironmentVariables toEnvironment() const;

  /// Whether runs must go through a `Monitor`.
  bool monitors() const { return !recordFolder.empty() || profile || checkNaN || compare; }

  /// Empty if nothing is to be recorded.
  std::string recordFolder;
  /// For each model, the most runs to record, and the most bytes that their inputs may take.
  int64_t recordRuns = 32, recordBytes = 256 << 20;
  bool profile = false, checkNaN = false, compare = false;
  /// Whether the check counts harmless infinities too.
  bool checksEveryNaN = false;
  /// Whether a model that Glassine refuses runs in ONNX Runtime.
  bool fallback = true;
  /// Where the processes keep their `Tally` files.
  std::string tallyFolder;
};

} // namespace glassine
