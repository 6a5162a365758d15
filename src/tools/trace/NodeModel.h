#pragma once

#include "tensor/NamedTensor.h"
#include "tools/observe/Selector.h"

namespace glassine::trace {

/// A model of that node alone. Its inputs have the names, types and shapes of `operands`.
Model modelOfNode(const Model &model, const ModelNode &node, ArrayRef<NamedTensor> operands,
                  ArrayRef<std::string> outputs);

} // namespace glassine::trace
