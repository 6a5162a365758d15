#pragma once

#include "compile/Options.h"
#include "glassine/glassine.h"

namespace glassine {

class Engine;

/// Called before and after each kernel step, on the thread that runs the model. What it throws ends
/// the run, and comes out of it unchanged.
using StepHook = std::function<void(glassine_phase phase, const glassine_step &step)>;

/// What it took to get ready to run, in milliseconds. A cached library takes no compiling.
struct Startup {
  double loadMs = 0, compileMs = 0;
};

/// One variant's attempt at a run. The references last until the attempt ends.
struct Attempt {
  /// A number that no other variant of the session has had.
  size_t variant;
  const Engine &engine;
  /// The options that the variant was compiled with.
  const Options &options;
  /// In the order of the engine's signature.
  ArrayRef<Tensor> inputs;
};

/// Watches a run. Each part may be left empty.
struct RunHooks {
  /// Called for each variant that is attempted. A failed guard ends an attempt, nearly always
  /// before its first step. The last attempt is the one that serves the run.
  std::function<void(const Attempt &attempt)> begin;
  StepHook step;
  /// Called when an attempt has succeeded.
  std::function<void()> end;
};

} // namespace glassine
