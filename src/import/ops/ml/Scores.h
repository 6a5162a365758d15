#pragma once

#include "import/Node.h"

/// What the models of `ai.onnx.ml` share, from their features to their scores and labels.
namespace glassine {

/// The node's operand as [rows, features]. A vector is one row.
Value readFeatures(Node &node);

/// An attribute of floats as a vector of `dtype`, which must have `count` elements.
Value readNumbers(Node &node, StringRef name, int64_t count, DType dtype);

/// The vector in whichever of two attributes the node has.
Tensor readStringsOrIntegers(Node &node, StringRef strings, StringRef integers);

/// Numbered as in TreeEnsemble.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The transform that the node's attribute names.
PostTransform readPostTransform(Node &node);
Value applyPostTransform(Node &node, Value scores, PostTransform transform);

/// A regressor's or classifier's scores as its node gives them: transformed, and in float32.
Value finishScores(Node &node, Value scores);

/// The scores of two classes from the second's, [rows, 1]. Each row adds up to `sum`.
Value scoreBothClasses(Node &node, Value second, double sum);

/// The first column with each row's highest score, as a vector.
Value bestClasses(Node &node, Value scores);

/// Sets a classifier's second output, and returns its first.
Value classify(Node &node, const Tensor &labels, Value winners, Value scores);

} // namespace glassine
