#pragma once

#include "codegen/generators/common/Kernel.h"

namespace glassine {

/// The tensors of a `gl.attention` in a kernel, as matrices that are numbered by head. The heads of
/// all sequences count together, and those of a group, which share keys and values, are neighbours.
class Heads {
public:
  Heads(Kernel &kernel, int64_t width);

  AttentionOp op;
  Dim queries, keys, depth, columns;
  Dim groups, perGroup;
  /// The type in which all is computed, and how many of it a vector holds.
  DType dtype;
  int64_t width;
  Number zero;

  Lanes whole() const { return {width, nullptr}; }

  /// One element of each of some queries, or some elements of one query.
  Number acrossQueries(Index head, Index firstQuery, Index k);
  Number query(Index head, Index query, Index k, Lanes lanes);
  /// Some elements of one key, or of its value, decoded.
  Number key(Index head, Index key, Index k, Lanes lanes);
  Number value(Index head, Index key, Index column, Lanes lanes);
  /// These fetch a whole key or value, if its elements lie side by side.
  void prefetchKey(Index head, Index key);
  void prefetchValue(Index head, Index key);

  /// A point of the scores, with lanes for several queries or for several keys.
  Point scoresOfQueries(Index head, Index firstQuery, Index key);
  Point scoresOfKeys(Index head, Index query, Index firstKey, Lanes lanes);
  /// The op's two regions around the softmax.
  Number score(const Point &point, const Number &dot) { return apply(op.getScore(), point, dot); }
  Number weigh(const Point &point, const Number &share) {
    return apply(op.getWeigh(), point, share);
  }

  Point result(Index head, Index query, Index column, Lanes lanes);

  struct KeyRange {
    Index first, count;
  };
  /// The keys that any of `count` queries can see. `queryAt` gives the head and the query of each.
  /// The range starts and ends on multiples of `granule`, which must divide the number of keys.
  KeyRange visibleKeys(Index count, int64_t granule,
                       function_ref<std::pair<Index, Index>(Index)> queryAt);

  /// A vector from scratch memory, and into it.
  Number load(Value buffer, Index offset);
  static Number save(Value buffer, Index offset, const Number &number);

private:
  /// An operand, with the shape to which it broadcasts.
  struct Matrices {
    TensorAccess memory;
    Shape shape;
  };

  Shape matrices(const Dim &rows, const Dim &rowLength) const;
  /// A point in a head's matrix, with lanes along its row or down its column.
  Point along(ArrayRef<Dim> shape, Index head, Index row, Index column, Lanes lanes = {});
  Point down(ArrayRef<Dim> shape, Index head, Index row, Index column, Lanes lanes);
  /// The result of one of the op's regions at a point.
  Number apply(mlir::Region &region, const Point &point, const Number &first);
  void prefetch(const Matrices &operand, int64_t axis, const Point &first);

  Kernel &kernel;
  Emitter &emit;
  ArrayRef<Dim> scoreShape;
  Matrices queryMatrices, keyMatrices, valueMatrices;
};

/// A maximum that may miss a NaN, which the softmax's sum then passes on.
inline Number larger(const Number &a, const Number &b) { return select(a < b, b, a); }

} // namespace glassine
