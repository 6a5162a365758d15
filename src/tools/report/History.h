#pragma once

#include "compile/ModelSource.h"
#include "compile/watch/Remarks.h"
#include "tools/report/Parts.h"

namespace glassine {

/// How a model was compiled. Nodes are known by their positions, and texts by their parts.
struct History {
  /// The graph or a kernel, as `{"text", "nodes"}`, with a node or null for each line.
  struct Function {
    std::string name;
    size_t part = 0;
  };

  struct Pass {
    std::string name;
    Stage stage = Stage::Graph;
    double ms = 0;
    /// All the functions of the module after the pass.
    std::vector<Function> functions;
  };

  /// A kernel's launch, a call of a routine, or a point in a branch or a loop.
  struct Step {
    std::string name;
    /// The function that it launches, if it does. Equal kernels share one.
    std::string function;
    /// The positions of its nodes. The node that the kernel is built around comes first.
    std::vector<int64_t> nodes;
  };

  /// The name of the model's file, or empty for a model from memory.
  std::string file;
  std::string cpu;
  /// The passes from the import to LLVM, whose functions are assembly.
  std::vector<Pass> passes;
  /// The steps, by number.
  std::vector<Step> steps;
  std::map<int64_t, std::vector<Remarks::Line>> remarks;
  std::vector<std::string> warnings;
};

/// Compiles the model up to assembly, as a session with these options does, and records each pass.
History recordHistory(const Model &model, Options options, Parts &parts);

} // namespace glassine
