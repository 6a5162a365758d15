#pragma once

#include "tools/observe/Selector.h"

namespace glassine {

/// One tensor of a run, in ONNX's layout.
struct Probe {
  /// Null for an input or initializer that was selected itself.
  const ModelNode *node = nullptr;
  bool isInput = false;
  StringRef name;
  /// May share memory with the run's inputs or with other probes. Null if recomputing it failed.
  Tensor tensor;
  /// The interpreter's message, if it failed.
  StringRef failure;
  /// Whether the interpreter made it on the side, because the run itself never stores it.
  bool isRecomputed = false;
  /// The iterations of the loops around its node, outermost first.
  ArrayRef<int64_t> iterations;

  /// The name with the iterations: "x" or, within a loop, "x@3".
  std::string key() const {
    std::string text = name.str();
    for (int64_t iteration : iterations)
      text += "@" + std::to_string(iteration);
    return text;
  }
};

} // namespace glassine
