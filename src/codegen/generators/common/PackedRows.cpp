#include "codegen/generators/common/PackedRows.h"

#include "codegen/generators/common/Iteration.h"
#include "ir/ops/OpRoles.h"
#include "target/Costs.h"

#include <bit>

namespace glassine {

/// The most vectors of one stretch, and the most stretches of one row, that need no loop.
constexpr int64_t maxUnrolledVectors = 4, maxUnrolledStretches = 32;

/// Leaves room for a step of zeros after the row. An odd number of cache lines keeps the rows of a
/// tile out of each other's cache sets.
static Dim rowStride(const Operands &operands, int64_t granule) {
  int64_t perLine = costs::cacheLineBytes / byteWidth(operands.dot.left);
  Dim length = operands.sumLength + (operands.paddedLength == operands.sumLength ? 0 : granule);
  return (floorDiv(ceilDiv(length, perLine), 2) * 2 + 1) * perLine;
}

PackedRows::PackedRows(Kernel &kernel, Operands &operands, const Contraction &problem,
                       ContractionSchedule schedule, const Dim &capacity)
    : emit(kernel.emit), operands(operands), problem(problem), schedule(schedule),
      window(windowOf(kernel.anchor)), dtype(operands.dot.left),
      stride(rowStride(operands, operands.dot.group * schedule.getUnrolling())),
      rows(kernel.scratch(dtype, capacity * stride)),
      sums(schedule.getRowSums() ? kernel.scratch(DType::I32, capacity) : nullptr) {}

void PackedRows::pack(Index batch, Index first, Index count) {
  emit.loop(0, count, 1, [&](Index number) {
    Point row = operands.row(batch, min(first + number, emit.dim(problem.rows - 1)));
    Value to = emit.advance(rows, number * emit.dim(stride), dtype);
    if (schedule.getRows() == RowSource::Planar)
      packByChannel(to, batch, row);
    else
      packByTap(to, batch, row);
    if (operands.paddedLength != operands.sumLength) {
      int64_t granule = operands.dot.group * schedule.getUnrolling();
      Number::constant(emit, Tensor::scalar(dtype, 0), granule)
          .write({.buffer = to, .offset = emit.dim(operands.sumLength)}, {granule, nullptr});
    }
    if (sums)
      sumOf(to).write({.buffer = sums, .offset = number}, {});
  });
}

void PackedRows::copy(Value to, Index position, const Dim &count, Reader from) {
  int64_t width = schedule.getLanes() * byteWidth(operands.dot.sum) / byteWidth(dtype);
  auto copyVector = [&](Index index, Lanes lanes) {
    packedAs(dtype, from(index, lanes)).write({.buffer = to, .offset = position + index}, lanes);
  };
  std::optional<int64_t> length = count.constant();
  if (!length || length == 0)
    return forEachVector(emit, count, width, copyVector);
  // The last vector overlaps the one before, since few CPUs can mask a load of narrow elements.
  width = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(width, *length)));
  int64_t whole = *length / width;
  emit.repeat(whole, whole <= maxUnrolledVectors, {}, [&](Index vector, const Values &none) {
    copyVector(vector * width, {width, nullptr});
    return none;
  });
  if (auto rest = static_cast<int64_t>(std::bit_ceil<uint64_t>(*length % width)); *length % width)
    copyVector(*length - rest, {rest, nullptr});
}

void PackedRows::packByTap(Value to, Index batch, const Point &row) {
  operands.forEachTap({}, [&](const Operands::Tap &tap, const Values &none) {
    Address start = operands.leftRow(row, tap);
    copy(to, operands.termAt(tap, 0).position, problem.depth,
         [&](Index k, Lanes lanes) { return operands.left(start, batch, k, lanes); });
    return none;
  });
}

void PackedRows::packByChannel(Value to, Index batch, const Point &row) {
  int64_t length = window.getSize().back();
  Dim stretches = problem.depth * (problem.taps / length);
  auto packStretch = [&](Index number) {
    Operands::Term first = operands.termAt(number * length);
    copy(to, first.position, length, [&](Index tap, Lanes lanes) {
      Operands::Term term = first;
      term.tap.indices.back() = tap;
      return operands.leftAlongWindow(row, batch, term, lanes);
    });
  };
  if (!stretches.isConstant() || !provablyAtMost(stretches, maxUnrolledStretches))
    return emit.loop(0, emit.dim(stretches), 1, packStretch);
  for (int64_t number = 0; number < stretches.constantTerm(); ++number)
    packStretch(number);
}

Number PackedRows::sumOf(Value packed) {
  int64_t width = schedule.getLanes();
  Number zero = Number::constant(emit, Tensor::scalar(DType::I32, 0), width);
  auto add = [&](Index position, Lanes lanes, Value sum) {
    Number values = Number::read(emit, {.buffer = packed, .offset = position}, dtype, lanes);
    return Values{(zero.with(sum) + values.to(DType::I32)).value()};
  };
  Values sum = emit.loop(
      0, emit.dim(wholeVectors(operands.sumLength, width)), width, {zero.value()},
      [&](Index position, const Values &before) { return add(position, {width}, before[0]); });
  sum = lastPartialVector(emit, operands.sumLength, width, sum, [&](Index position, Lanes lanes) {
    return add(position, lanes, sum[0]);
  });
  return zero.with(sum[0]).acrossLanes(std::plus<>());
}

Address PackedRows::row(Index number) const {
  Index start = number * emit.dim(stride);
  return {.buffer = emit.advance(rows, start, dtype)};
}

Number PackedRows::read(Address row, Index position) const {
  row.offset = position;
  return Number::read(emit, row, dtype, {operands.dot.group, nullptr});
}

Number PackedRows::sum(Index number) const {
  return Number::read(emit, {.buffer = sums, .offset = number}, DType::I32, {});
}

} // namespace glassine
