#pragma once

#include "ir/Constant.h"
#include "ir/ShapeRules.h"
#include "plan/KernelPlan.h"

namespace glassine {

/// A matrix product or a convolution, seen as `batches` products of a `rows` by `taps * depth`
/// matrix and a `taps * depth` by `columns` one. A convolution's batches are its groups.
struct Contraction {
  static Contraction of(Operation *op);

  Dim batches, rows, columns, depth;
  int64_t taps = 1;
  /// The axes of the result that make up each.
  Axes batchAxes, rowAxes;
  int64_t columnAxis = 0;
};

/// The layouts that suit a tile, which has columns in its vectors.
class TiledPlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;
  std::optional<Axes> resultOrder(Value result) const override;
  bool wantsChannelsLast() const override;
};

} // namespace glassine
