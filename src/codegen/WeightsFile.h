#pragma once

#include "ir/ops/GraphOps.h"

namespace glassine {

/// Where each `gl.weights` of a planned graph lies in the payload of its weights file.
struct WeightsLayout {
  explicit WeightsLayout(GraphOp graph);

  llvm::DenseMap<Operation *, uint64_t> offsets;
  uint64_t bytes = 0;
};

/// Evaluates the graph's weights, a chunk at a time, into an empty file. Returns their identity,
/// which is a hash of the payload.
std::string writeWeights(GraphOp graph, llvm::raw_pwrite_stream &file);

} // namespace glassine
