#include "import/ops/Composites.h"

#include "import/ops/Ops.h"

// Ops that are imported through the functions that define them in libonnx.
namespace glassine {

Value importAs(Node &node, StringRef op, ArrayRef<Value> inputs) {
  Node other = node.withInputs(inputs);
  return findImporter(op)->import(other);
}

static Value importDefinition(Node &node) { return node.inlineDefinition(); }

OpFamily compositeOps() {
  return {
      {"AffineGrid", importDefinition},
      {"BlackmanWindow", importDefinition},
      {"CausalConvWithState", importDefinition},
      {"CenterCropPad", importDefinition},
      {"HammingWindow", importDefinition},
      {"HannWindow", importDefinition},
      {"LinearAttention", importDefinition},
      {"LogCumSumExp", importDefinition},
      {"ai.onnx.preview.FlexAttention", importDefinition},
      {"NegativeLogLikelihoodLoss", importDefinition},
      {"Pack", importDefinition},
      {"RotaryEmbedding", importDefinition},
      {"SequenceMap", importDefinition},
      {"SoftmaxCrossEntropyLoss", importDefinition},
      {"Unpack", importDefinition},
  };
}

} // namespace glassine
