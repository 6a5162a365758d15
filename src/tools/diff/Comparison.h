#pragma once

#include "tools/diff/Diff.h"
#include "tools/diff/noise/Noise.h"

namespace glassine {

/// In decibels. An error that is further below its tensor than this is only that of float32.
constexpr double roundingSqnr = 100;

struct Comparison {
  Verdict verdict = Verdict::Ok;
  /// Whether the shapes are equal. If not, there is no distance.
  bool hasOneShape = true;
  Distance distance;
  /// The worst element, for a fault or a different shape.
  Mismatch worst;
};

/// How to judge the elements of one tensor.
struct Standard {
  /// The tensor in the graph, which tells whether it can hold a mask. May be null.
  Value value;
  Tolerance tolerance;
  /// As in `Estimate`.
  Tensor noise;
  bool hasTie = false;
  /// What the other side keeps its floats in.
  Precision storage;
};

/// The two may differ in type. The items of lists are compared in turn.
Comparison compare(const Tensor &expected, const Tensor &actual, const Standard &standard);

/// Which of two tensors is taken to be right.
enum class Expected : uint8_t { Computed, Observed };

/// Compares a tensor with the interpreter's, whose noise replaces that of `standard`. A tie
/// excuses only the values that could follow from it.
Comparison judge(const Estimate &computed, const Tensor &observed, Expected expected,
                 Standard standard);

/// The finding for tensors that differ as a whole, though each element is within its tolerance.
Mismatch worstElement(const Tensor &expected, const Tensor &actual);

/// All the elements of a scalar or a short vector.
std::string listElements(const Tensor &tensor);

/// The element at `index`, as a tensor of rank 0.
Tensor elementOf(const Tensor &tensor, ArrayRef<int64_t> index);

} // namespace glassine
