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

/// The element that a view shows, in the value that is stored.
struct Shown {
  std::string storedAs;
  /// Absent if only the run knows the sizes.
  std::optional<Extents> indices;
};

/// Follows an element of `tensor` back, if its node only makes it as a view of a value of its own,
/// as ConvTranspose does. That value gets a name.
std::optional<Shown> followView(GraphOp graph, const Bindings &bindings, StringRef tensor,
                                ArrayRef<int64_t> at);

} // namespace glassine::trace
