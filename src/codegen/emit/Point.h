#pragma once

#include "codegen/emit/Emitter.h"
#include "ir/ShapeRules.h"

namespace glassine {

/// A position in a tensor, or one for each lane of a vector. One loop may run over several axes.
/// The point then has both the loop's counter, which gives cheap addresses in tensors where those
/// axes are nested, and each axis's own index, which costs nothing unless it is used.
class Point {
public:
  /// The point at index 0 along every axis.
  Point(Emitter &emitter, ArrayRef<Dim> shape)
      : emitter(&emitter), extents(shape), logical(shape.size()), perLane(shape.size()) {}

  /// This point moved to element number `counter` of `axes`, which are listed outermost first and
  /// must be at 0 so far.
  Point at(ArrayRef<int64_t> axes, Index counter) const;
  /// The same move, for a vector whose further lanes are at the following elements.
  Point at(ArrayRef<int64_t> axes, Index counter, Lanes lanes) const;

  /// This point moved on along the axes of its last move, to element `counter` of them, which is
  /// the same element or the next. That takes no division.
  Point steppedTo(Index counter) const;

  ArrayRef<Dim> shape() const { return extents; }
  ArrayRef<Index> indices() const { return logical; }
  /// Each lane's index along the axes that lanes share. Null where `indices` and `laneAxis` tell.
  ArrayRef<Value> laneIndices() const { return perLane; }
  Lanes lanes() const { return vectorLanes; }
  /// The counter of the loop that moved the point last.
  Index lastCounter() const { return counters.empty() ? 0 : counters.back().value; }
  /// The innermost axis that the lanes run along.
  std::optional<int64_t> laneAxis() const;

  /// `sum(index * stride)` for the first lane.
  Index offset(ArrayRef<Dim> strides) const;
  /// What each further lane adds to the first lane's offset.
  Dim laneStride(ArrayRef<Dim> strides) const;
  /// `sum(index * stride)` for each lane, as int64.
  Value offsets(ArrayRef<Dim> strides) const;

private:
  struct Counter {
    Axes axes;
    Index value;
  };

  Emitter *emitter;
  ArrayRef<Dim> extents;
  SmallVector<Index> logical;
  Values perLane;
  SmallVector<Counter, 3> counters;
  Axes laneAxes;
  Lanes vectorLanes;
};

/// The indices of element number `counter` in a row-major tensor.
SmallVector<Index> unflatten(Emitter &emitter, Index counter, ArrayRef<Dim> shape);

} // namespace glassine
