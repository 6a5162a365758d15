#pragma once

#include "tensor/Tensor.h"

namespace glassine {

struct TraceLine {
  /// "kernel", "allocate", "free", "loop", "branch", "call" or "store".
  StringRef kind;
  /// The number of kernels, loops and branches around it.
  int depth = 0;
  /// Safe for a terminal.
  std::string text;

  struct Store {
    /// An ONNX tensor, or else "tmpN", "scratch", or a variable "accN" or "tN" indexed by lane.
    std::string tensor;
    Extents indices;
    /// The element's values, of rank 0. `before` is null unless the log has shown an earlier value.
    Tensor before, after;
    std::string expression;
  };
  std::optional<Store> store;
};

struct TraceResult {
  std::string node, op;
  std::vector<TraceLine> lines;
  /// Whether the limit cut the log short.
  bool truncated = false;
  /// Why the run failed, if it did. The log then ends with the failing kernel.
  std::string error;
};

} // namespace glassine
