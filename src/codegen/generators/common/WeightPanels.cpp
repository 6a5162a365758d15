#include "codegen/generators/common/WeightPanels.h"

#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/Tile.h"
#include "codegen/generators/common/Transpose.h"
#include "codegen/generators/common/Weights.h"
#include "ir/ops/OpRoles.h"
#include "plan/Panels.h"

namespace glassine {

using Term = Operands::Term;

WeightPanels::WeightPanels(Kernel &kernel, Operands &operands, const Contraction &problem,
                           ContractionSchedule schedule)
    : count(ceilDiv(problem.columns, schedule.getTile().vectors * schedule.getLanes())),
      kernel(kernel), emit(kernel.emit), operands(operands), problem(problem),
      vectors(schedule.getTile().vectors), width(schedule.getLanes()), panelWidth(vectors * width),
      own(dtypeOf(kernel.anchor->getOperand(1))),
      packedType(isIntegerProduct(kernel.anchor) ? operands.dot.right : own),
      copyType(schedule.getConvertPanels() ? operands.dot.right : packedType) {
  if (kernel.panels)
    packed = kernel.source(kernel.anchor->getOperand(1)).atOffset(0).buffer;
  if (!packed || copyType != packedType)
    copy = kernel.scratch(copyType, operands.paddedLength * panelWidth);
  if (!isIntegerProduct(kernel.anchor))
    return;
  words = packed ? emit.advance(packed, 0, DType::I32) : kernel.scratch(DType::I32, panelWidth);
  if (packed && packedType != own)
    packed = emit.advance(packed, 0, packedType);
}

/// Only constants are packed while compiling, so these sizes are known.
static PanelTables tablesOf(const Dim &panels, const Dim &length, int64_t width) {
  return {panels.constantTerm(), length.constantTerm(), width};
}

Index WeightPanels::startOf(const Panel &panel, int64_t v) const {
  Index start = v % vectors * width * operands.dot.group;
  return panel.isCopied ? start
                        : start + (numberOf(panel) + v / vectors) *
                                      emit.dim(operands.paddedLength * panelWidth);
}

/// The address of that offset in the panels, with the weights' name and indices for a trace.
Address WeightPanels::labelled(const Panel &panel, const Term &term, int64_t v, Index offset) {
  Address address = operands.right(panel.batch, term, columnOf(panel, v));
  if (packedType != own && !address.tensor.empty())
    address.tensor = emit.builder.getStringAttr("(" + address.tensor.getValue() + " - 128)");
  address.buffer = panel.isCopied ? copy : packed;
  address.offset = offset;
  address.stride = 1;
  return address;
}

Number WeightPanels::readAt(const Panel &panel, const Term &term, int64_t v, Index offset) {
  Address address = labelled(panel, term, v, offset);
  if (address.axis && operands.dot.group > 1)
    operands.indexGroups(address, term.position);
  return Number::read(emit, address, panel.isCopied ? copyType : packedType,
                      {width * operands.dot.group, nullptr})
      .to(operands.dot.right);
}

Number WeightPanels::read(const Panel &panel, const Term &term, int64_t v) {
  if (!packed && !panel.isCopied)
    return sourceOfCopy(panel, term, v).to(operands.dot.right);
  return readAt(panel, term, v, term.position * panelWidth + startOf(panel, v));
}

Number WeightPanels::sourceOfCopy(const Panel &panel, const Term &term, int64_t v) {
  if (packed)
    return read(panel, term, v);
  Address from = operands.right(panel.batch, term, columnOf(panel, v));
  return from.buffer ? Number::read(emit, from, own, panel.vectors[v])
                     : weightsAt(kernel, from.indices, panel.vectors[v]);
}

bool WeightPanels::liesAlongSum() const {
  Value weights = kernel.anchor->getOperand(1);
  return !packed && !words && kernel.has<MatMulOp>() && weights.getDefiningOp<LoadOp>() &&
         !kernel.hasContiguousColumns && kernel.source(weights).strides().end()[-2] == 1;
}

SmallVector<Number> WeightPanels::readSquare(const Panel &panel, const Operands::Tap &tap, Index k,
                                             int64_t v) {
  SmallVector<Number> square;
  for (int64_t lane = 0; lane < width; ++lane) {
    Index column = columnOf(panel, v) + lane;
    if (panel.vectors[v].mask)
      column = min(column, emit.dim(problem.columns - 1));
    Address from = operands.right(panel.batch, operands.termAt(tap, k), column);
    from.stride = 1;
    from.axis = std::ssize(from.indices) - 2;
    square.push_back(Number::read(emit, from, own, {width, nullptr}));
  }
  transposeSquare(emit, square);
  return square;
}

Panel WeightPanels::prepared(const Panel &source) {
  if (!copy)
    return source;
  Panel panel = source;
  panel.isCopied = true;
  int64_t group = operands.dot.group, used = std::ssize(panel.vectors);
  Lanes all{width, nullptr};
  auto write = [&](const Number &weights, const Term &term, int64_t v) {
    Index inGroup = term.position % group;
    Address to = labelled(panel, term, v,
                          (term.position - inGroup) * panelWidth + inGroup + startOf(panel, v));
    to.stride = group;
    weights.write(to, all);
  };
  Number zero = Number::constant(emit, Tensor::scalar(DType::I32, 0), width);
  auto packTerm = [&](const Term &term, Values sums) {
    for (int64_t v = 0; v < used; ++v) {
      Number weights = packedAs(copyType, sourceOfCopy(source, term, v));
      write(weights, term, v);
      if (words)
        sums[v] = (zero.with(sums[v]) + weights.to(DType::I32)).value();
    }
    return sums;
  };
  Values sums = operands.forEachTap(
      Values(words ? used : 0, zero.value()), [&](const Operands::Tap &tap, const Values &before) {
        Dim transposed = liesAlongSum() ? wholeVectors(problem.depth, width) : 0;
        emit.loop(0, emit.dim(transposed), width, [&](Index k) {
          for (int64_t v = 0; v < used; ++v)
            for (auto [step, weights] : llvm::enumerate(readSquare(source, tap, k, v)))
              write(weights.to(copyType), operands.termAt(tap, k + static_cast<int64_t>(step)), v);
        });
        return emit.loop(
            emit.dim(transposed), emit.dim(problem.depth), 1, before,
            [&](Index k, const Values &so) { return packTerm(operands.termAt(tap, k), so); });
      });
  // The padding after the last term may hold anything, since the packed rows have zeros there.
  for (auto [v, sum] : llvm::enumerate(sums))
    zero.with(sum).write(word(static_cast<int64_t>(v) * width), all);
  return panel;
}

Number WeightPanels::zeroPointTerm(const Panel &panel, int64_t v, const Number &zero) {
  Index start = 0;
  if (packed)
    start = numberOf(panel) * panelWidth +
            tablesOf(problem.batches * count, operands.paddedLength, panelWidth).columnSums;
  bool isFolded = packed && foldsZeroPoint(kernel.anchor);
  Address address = word(start + v * width);
  address.tensor = emit.builder.getStringAttr(isFolded ? "zero_point_terms" : "column_sums");
  address.indices = {columnOf(panel, v)};
  address.axis = 0;
  Number sums = Number::read(emit, address, DType::I32, {width, nullptr});
  return isFolded ? sums : (0 - zero) * sums;
}

void WeightPanels::prefetchNext(const Panel &panel, Index distance) {
  emit.prefetch(packed, startOf({panel.batch, panel.number}, vectors) + distance);
}

Values WeightPanels::forEachCorrection(const Panel &panel, const Values &sums,
                                       CorrectionBody body) {
  PanelTables tables = tablesOf(problem.batches * count, operands.paddedLength, panelWidth);
  auto indexAt = [&](Index offset) {
    return emit.index(Number::read(emit, word(offset), DType::I32, {}).to(DType::I64).value());
  };
  Index entry = numberOf(panel) + tables.firstCorrections;
  Index begin = indexAt(entry), end = indexAt(entry + 1);
  return emit.loop(begin, end, 1, sums, [&](Index number, const Values &before) {
    Index start = number * tables.correctionWords + tables.corrections;
    Term term = operands.termAt(indexAt(start + panelWidth));
    auto weights = [&](int64_t v) {
      return readAt(panel, term, v, (start + v * width) * operands.dot.group);
    };
    return body(term.position, weights, before);
  });
}

} // namespace glassine
