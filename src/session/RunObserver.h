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

/// One variant's try at a run. It lasts until that try ends.
struct Attempt {
  /// Tells the variant from every other that its session has had.
  size_t variant;
  const Engine &engine;
  /// Those that the variant was compiled with.
  const Options &options;
  /// In the order of the engine's signature.
  ArrayRef<Tensor> inputs;
};

/// Watches a run. Each part may be left empty.
struct RunObserver {
  /// Called for each variant that is tried. A guard ends a try, nearly always before its first
  /// step, and the last try is the one that serves the run.
  std::function<void(const Attempt &attempt)> begin;
  StepHook step;
  /// Called when a try has succeeded.
  std::function<void()> end;
};

} // namespace glassine
