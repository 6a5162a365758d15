#pragma once

#include "ir/ops/StepOps.h"

namespace glassine {

/// The least that a kernel must do, whatever its loops are.
struct Work {
  /// Two for each multiply-add, and one for each element of any other arithmetic.
  Dim operations;
  /// How many of those belong to an integer product.
  Dim integerOperations;
  /// The traffic if each operand is read once, and each result written once.
  Dim bytes;
};

Work workOf(KernelOp kernel);

/// The node that a kernel is named after, if it is built around `op`.
NodeAttr mainNodeOf(Operation *op);

/// The ONNX op that a graph op amounts to: its node's, or the one that several were recognised as.
StringRef onnxOpOf(Operation *op);
/// The ONNX op of the graph op that the kernel is built around.
StringRef onnxOpOf(KernelOp kernel);

} // namespace glassine
