#pragma once

#include "codegen/generators/common/Operands.h"

namespace glassine {

/// A block of a contraction's rows, copied to scratch memory in the type and the order that its dot
/// product takes. Each row is then one contiguous stretch, whatever its taps, strides and padding.
class PackedRows {
public:
  /// Has room for `capacity` rows.
  PackedRows(Kernel &kernel, Operands &operands, const Contraction &problem,
             ContractionSchedule schedule, const Dim &capacity);

  /// Copies `count` rows from `first` on. Those past the last row repeat it.
  void pack(Index batch, Index first, Index count);

  /// Where the row with that number in the block starts.
  Address row(Index number) const;
  /// One group of the dot product.
  Number read(Address row, Index position) const;
  /// The sum of the row's packed values, if the schedule asks for row sums.
  Number sum(Index number) const;

private:
  using Reader = function_ref<Number(Index, Lanes)>;
  void copy(Value to, Index position, const Dim &count, Reader from);
  void packByTap(Value to, Index batch, const Point &row);
  void packByChannel(Value to, Index batch, const Point &row);
  Number sumOf(Value packed);

  Emitter &emit;
  Operands &operands;
  const Contraction &problem;
  ContractionSchedule schedule;
  WindowAttr window;
  DType dtype;
  Dim stride;
  Value rows, sums;
};

} // namespace glassine
