#pragma once

#include "interp/Bindings.h"
#include "ir/ops/GraphOps.h"

namespace glassine::trace {

/// A value that holds a box of an ONNX tensor, as where only the rows that are used are computed.
struct Part {
  /// The value's indices of an element of the tensor. Absent if it is outside the box.
  std::optional<Extents> ownIndices(ArrayRef<int64_t> inTensor) const;
  Extents tensorIndices(ArrayRef<int64_t> own) const;

  std::string tensor;
  /// The name that the value's loads and stores have.
  std::string storedAs;
  /// The positions of the nodes that compute it.
  std::vector<int64_t> nodes;
  /// Whether the inputs' shapes settle the box. If not, the rest is empty.
  bool isKnown = false;
  Extents starts, shape, ownShape;
};

/// Lists the parts in the order of their ops. A value without a name takes its tensor's.
std::vector<Part> nameParts(GraphOp graph, const Bindings &bindings);

} // namespace glassine::trace
