#pragma once

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Point.h"

namespace glassine {

/// A tensor in memory, as generated code reaches it. Generators know their sources and results only
/// in this form, so it does not matter to them whose memory that is.
class TensorAccess {
public:
  /// `tensor` gives the type and the name. `layout` is null for packed panels.
  TensorAccess(Emitter &emit, Value buffer, Value tensor, LayoutAttr layout)
      : emit(&emit), buffer(buffer), tensor(tensor), layout(layout) {}

  ArrayRef<Dim> shape() const { return shapeOf(tensor); }
  DType dtype() const { return dtypeOf(tensor); }
  bool isPacked() const { return !layout; }
  ArrayRef<Dim> strides() const { return layout.getStrides(); }
  Index start() const { return emit->dim(layout.getOffset()); }

  /// The elements at `point`, to whose shape the tensor broadcasts.
  Address at(const Point &point) const;
  Number read(const Point &point) const {
    return Number::read(*emit, at(point), dtype(), point.lanes());
  }
  /// One element, by its own indices.
  Address element(ArrayRef<Index> indices) const;
  /// An address that the caller has worked out, and the indices that a trace is to show for it.
  Address atOffset(Index offset, ArrayRef<Index> indices = {}) const;

private:
  Emitter *emit;
  Value buffer, tensor;
  LayoutAttr layout;
};

/// The indices in a tensor of `shape` for those of a larger one, to which it broadcasts.
SmallVector<Index> broadcastIndices(ArrayRef<Index> indices, ArrayRef<Dim> shape);

} // namespace glassine
