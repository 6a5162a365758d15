#pragma once

#include "support/TemporaryFolder.h"
#include "tools/exec/ExecSummary.h"

namespace glassine {

/// The path of the library that serves ONNX Runtime's C API.
std::string replacementLibrary();

/// The side of `exec` that starts a program, and that afterwards tells what its processes did.
class Launcher {
public:
  /// It makes the folder of the tallies, unless the options have an enclosing launcher's.
  /// Throws `Error` if there can be no recording in the folder that is named.
  explicit Launcher(ExecOptions options);
  ~Launcher();

  /// The variables that put Glassine in ONNX Runtime's place in a process and all below it.
  EnvironmentVariables environment() const;

  ExecSummary summary() const { return ExecSummary(options); }

private:
  ExecOptions options;
  std::unique_ptr<TemporaryFolder> tallies;
  /// A forked child has a copy of the launcher, but the tallies are not its to remove.
  int owner;
};

} // namespace glassine
