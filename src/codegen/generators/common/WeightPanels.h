#pragma once

#include "codegen/generators/common/Operands.h"

namespace glassine {

/// The columns that a tile spans. A single row's tile spans several panels from `number` on.
struct Panel {
  Index batch, number;
  /// The lanes of each vector. The last panel may have fewer vectors, and some lanes off.
  SmallVector<Lanes> vectors;
  /// Whether it has been copied to scratch memory.
  bool isCopied = false;
};

/// The right operand of a contraction, in the layout `#gl.panels`. A unit copies its panel to
/// scratch memory if the compiler could not pack it, or if the schedule converts it.
class WeightPanels {
public:
  WeightPanels(Kernel &kernel, Operands &operands, const Contraction &problem,
               ContractionSchedule schedule);

  Index columnOf(const Panel &panel, int64_t v) const {
    return panel.number * panelWidth + v * width;
  }

  /// Makes that copy, if there is to be one, and decodes small weights on the way.
  Panel prepared(const Panel &panel);

  /// One step of the dot product for vector `v`. All its lanes can be read. A panel that is neither
  /// packed nor copied is read where it lies.
  Number read(const Panel &panel, const Operands::Term &term, int64_t v);
  /// What a row's zero point adds to its sums: `-zero` times the sum of each column.
  Number zeroPointTerm(const Panel &panel, int64_t v, const Number &zero);

  /// Fetches the element at that distance from the start of the next panel.
  void prefetchNext(const Panel &panel, Index distance);

  using Weights = function_ref<Number(int64_t v)>;
  using CorrectionBody = function_ref<Values(Index position, Weights, const Values &sums)>;
  /// Runs `body` on each correction of one panel: see plan/ShortSums.h.
  Values forEachCorrection(const Panel &panel, const Values &sums, CorrectionBody body);

  /// The number of panels in each batch.
  const Dim count;

private:
  /// The panel's number among those of all batches.
  Index numberOf(const Panel &panel) const { return panel.batch * emit.dim(count) + panel.number; }
  Index startOf(const Panel &panel, int64_t v) const;
  Address labelled(const Panel &panel, const Operands::Term &term, int64_t v, Index offset);
  Number readAt(const Panel &panel, const Operands::Term &term, int64_t v, Index offset);
  Number sourceOfCopy(const Panel &panel, const Operands::Term &term, int64_t v);
  /// Whether the weights are floats that lie as the transpose of a panel, as keys often do.
  bool liesAlongSum() const;
  /// Vector `v` of such weights for a vector's length of terms, from `k` on.
  SmallVector<Number> readSquare(const Panel &panel, const Operands::Tap &tap, Index k, int64_t v);
  Address word(Index offset) const { return {.buffer = words, .offset = offset}; }

  Kernel &kernel;
  Emitter &emit;
  Operands &operands;
  const Contraction &problem;
  int64_t vectors, width, panelWidth;
  /// The type of the weights, and their types in packed panels and in the copy.
  DType own, packedType, copyType;
  /// Either may be null.
  Value packed, copy;
  /// The packed panels as int32, or else the copy's column sums. Null for a product of floats.
  Value words;
};

} // namespace glassine
