#pragma once

#include "tools/exec/ExecOptions.h"

#include "llvm/Support/JSON.h"

namespace glassine {

/// What all the processes under `exec` did with one model.
struct ModelSummary {
  struct Kernel {
    std::string name, nodes;
    double ms = 0;
  };
  struct Comparison {
    int64_t runs = 0;
    double ms = 0, peerMs = 0, peerStartMs = 0;
    /// The output whose largest difference is the largest part of its largest magnitude.
    std::string output;
    double difference = 0, magnitude = 0;
  };

  /// The paths are empty for a model from memory, and for one that is not recorded.
  std::string name, path, recording;
  int64_t runs = 0, failedRuns = 0, runsWithNaN = 0, recordedRuns = 0;
  /// Loading and compiling, and then all the runs.
  double startMs = 0, ms = 0;
  /// The slowest first.
  std::vector<Kernel> kernels;
  Comparison comparison;
};

struct ExecSummary {
  /// Reads the tallies as they are now.
  explicit ExecSummary(ExecOptions options);

  bool foundNaN() const;

  ExecOptions options;
  /// In the order in which they were first opened.
  std::vector<ModelSummary> models;
};

std::string toText(const ExecSummary &summary);
llvm::json::Value toJson(const ExecSummary &summary);

} // namespace glassine
