#pragma once

#include "compile/ModelSource.h"
#include "compile/Options.h"

namespace glassine {

struct ModelSize {
  /// The nodes of the main graph, by op type.
  std::map<std::string, int64_t> opCounts;
  int64_t initializers = 0;
  /// Of the file and its external data.
  int64_t bytes = 0;
};

struct SimplifyResult {
  ModelSize before, after;
  /// Empty unless the weights went into a second file.
  std::string externalData;
};

/// Writes the model as standard ONNX with constants and shape arithmetic folded, and with dead and
/// repeated nodes gone. What is left keeps its names. Older files stay as they were if it throws.
SimplifyResult simplifyModel(const ModelSource &source, StringRef path, Options options,
                             const Reporter &reporter);

} // namespace glassine
