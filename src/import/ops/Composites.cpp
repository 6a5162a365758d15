#include "import/ops/Ops.h"

// Ops that are imported through the functions that define them in libonnx.
namespace glassine {

static Value importDefinition(Node &node) { return node.inlineDefinition(); }

OpFamily compositeOps() {
  return {
      {"AffineGrid", importDefinition},      {"Attention", importDefinition},
      {"BlackmanWindow", importDefinition},  {"CausalConvWithState", importDefinition},
      {"CenterCropPad", importDefinition},   {"HammingWindow", importDefinition},
      {"HannWindow", importDefinition},      {"NegativeLogLikelihoodLoss", importDefinition},
      {"RotaryEmbedding", importDefinition}, {"SequenceMap", importDefinition}, {"SoftmaxCrossEntropyLoss", importDefinition},
  };
}

} // namespace glassine
