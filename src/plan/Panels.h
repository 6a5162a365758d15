#pragma once

#include "ir/Constant.h"
#include "ir/ops/Dots.h"

/// Packs the constant weights of a contraction in the layout `#gl.panels`.
namespace glassine {

/// `constant` with zeros at the end of one axis, up to a multiple of `granule`.
Constant padToMultiple(const Constant &constant, int64_t axis, int64_t granule);

/// The second operand of `op`, which must have one matrix for each group, as [panels, elements].
/// With `isPlanar`, a convolution's sum runs through the taps of each channel.
Constant packPanels(Operation *op, const Constant &weights, PanelsAttr layout,
                    bool isPlanar = false);

/// Where the int32 tables after the panels of an integer product start, in words from the buffer's
/// start.
struct PanelTables {
  /// For that many panels, each of `length` rows of `width` bytes.
  PanelTables(int64_t panels, int64_t length, int64_t width)
      : columnSums(panels * length * width / 4), firstCorrections(columnSums + panels * width),
        corrections(firstCorrections + panels + 1), correctionWords(width + 1) {}

  /// The sum of each column of each panel. If `foldsZeroPoint`, it is multiplied by minus the
  /// packed zero point of the rows.
  int64_t columnSums;
  /// Only `ShortSums` has the rest: the number of each panel's first correction, and then their
  /// total.
  int64_t firstCorrections;
  /// Each correction is one step of weights, and then its first position in the sum.
  int64_t corrections, correctionWords;
};

/// Whether the left operand of an integer product has one constant zero point.
bool foldsZeroPoint(Operation *op);

/// The whole buffer for the panels of an integer product.
Constant withTables(Operation *op, const Constant &panels, PanelsAttr layout);

/// How many corrections a panel needs for `ShortSums`, on average over a few of them.
double correctionsPerPanel(const Constant &panels, PanelsAttr layout);

} // namespace glassine
