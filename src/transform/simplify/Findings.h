#pragma once

#include "compile/Compilation.h"
#include "ir/Constant.h"

namespace glassine {

/// What the compiler's own import and passes find out about a model's tensors, by their names.
/// Simplifying only applies this to the ONNX graph, and so never disagrees with compiling.
struct Findings {
  /// Imports and optimises `model` in `compilation`, which must outlive the findings.
  Findings(Compilation &compilation, const Model &model);

  llvm::StringMap<Constant> constants;
  /// For a tensor that repeats an earlier one, the first of them.
  llvm::StringMap<std::string> originals;
  /// For the output of a Reshape whose shape is computed: a constant shape that does the same.
  llvm::StringMap<Extents> reshapes;

  struct Convolution {
    Constant weights, bias;
  };
  /// For the output of a BatchNormalization: operands with which the Conv before it gives that.
  llvm::StringMap<Convolution> convolutions;
};

} // namespace glassine
