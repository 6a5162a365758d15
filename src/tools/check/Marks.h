#pragma once

#include "tools/observe/RunTensors.h"

/// A check follows each suspect element through the graph by a mark, which is kept in an int64
/// tensor beside the value. Where several marks meet, the greatest wins: that of the gravest kind,
/// and then of the earliest source.
namespace glassine {

/// In rising order of gravity.
enum class Suspicion : uint8_t {
  None,
  /// Finite again, but still as low as a mask.
  Clamped,
  TooLow,
  TooHigh,
  NaN
};

class Mark {
public:
  /// The source of elements that the model spells out, such as a mask's constant. It is never
  /// reported.
  static constexpr int64_t intended = (int64_t{1} << 59) - 2;
  /// The source of elements that arise among a node's own ops, until they reach the node's output.
  static constexpr int64_t pending = intended - 1;

  explicit Mark(int64_t bits) : packed(bits) {}
  /// Other sources number the suspect elements in the order in which they arise.
  Mark(Suspicion kind, int64_t source)
      : packed(static_cast<int64_t>(kind) << sourceBits | (sourceMask - source)) {}

  explicit operator bool() const { return packed != 0; }
  int64_t bits() const { return packed; }
  Suspicion kind() const { return static_cast<Suspicion>(packed >> sourceBits); }
  int64_t source() const { return sourceMask - (packed & sourceMask); }
  bool isNumbered() const { return source() < pending; }

private:
  static constexpr int sourceBits = 59;
  static constexpr int64_t sourceMask = (int64_t{1} << sourceBits) - 1;

  int64_t packed;
};

/// For each element of the op's result, the greatest mark among the elements that it is made from.
/// `marks` go with `operands`, and are null where there are none.
Tensor incomingMarks(Operation *op, ArrayRef<Tensor> operands, ArrayRef<Tensor> marks,
                     const RunTensors &run);

} // namespace glassine
