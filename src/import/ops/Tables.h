#pragma once

#include "import/Node.h"

/// Constants that come from a node's attributes.
namespace glassine {

template <typename T>
Tensor vectorOf(ArrayRef<T> values) {
  return Tensor::of<T>(std::ssize(values), values);
}
Tensor vectorOf(ArrayRef<std::string> texts);

/// An int32 matrix for a routine, with a struct of those in each row.
template <typename Row>
Tensor tableOf(ArrayRef<Row> rows) {
  return Tensor::fromBytes(
      DType::I32, {std::ssize(rows), sizeof(Row) / sizeof(int32_t)},
      {reinterpret_cast<const char *>(rows.data()), rows.size() * sizeof(Row)});
}

/// The position of each element of `x` among the vector `keys`, or their number if it is none of
/// them. Of equal keys, the last counts. NaN equals NaN. With `mustFind`, a miss fails the run.
Value lookUp(Node &node, Value x, const Tensor &keys, bool mustFind = false);

/// The elements of the vector `values` at `positions`, which may have any shape.
Value valuesAt(Node &node, Value values, Value positions);

} // namespace glassine
