#pragma once

#include "import/specialize/Assumptions.h"

/// The graph ops on small integer and bool tensors whose elements are dims. A bool is 0 or 1.
namespace glassine {

/// One element of a tensor: a dim if its value is known, and otherwise the place where it first
/// appears, so that it becomes the same symbol wherever it is moved.
struct Element {
  std::optional<Dim> dim;
  Value source;
  int64_t index = 0;
};
using Elements = std::vector<Element>;

/// Whether values of the type are small enough, and of a kind, to be followed by element.
bool hasSymbolicElements(TensorType type);

/// The elements of a value of static shape, of which nothing is known.
Elements unknownElements(Value value);

/// The row-major elements of the op's result. Its operands and result have symbolic elements.
Elements evaluateSymbolically(Operation *op, ArrayRef<Elements> operands, Assumptions &assumptions);

} // namespace glassine
