// Kernels without an anchor: elementwise ops, gathers, padding and copies.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/Transpose.h"
#include "plan/KernelBody.h"

namespace glassine {

/// In elements of the lines that a square crosses.
constexpr int64_t longestUnfetchedLine = 128, fetchedAhead = 64;

namespace {
class PointwiseGenerator : public PointGenerator {
public:
  PointwiseGenerator(Kernel &kernel, PointwiseSchedule schedule)
      : PointGenerator(kernel, schedule.getNest(), schedule.getPiece()) {}

private:
  void emitPoint(const Point &point) override { Elements(kernel, point).store(kernel.stores); }
};

/// Where an operand lies across the result, each vector of it would be a gather. So this goes in
/// squares: it reads such operands along their own lines, and leaves them transposed in scratch
/// memory for the square's rows to use.
class TransposingGenerator : public Generator {
public:
  TransposingGenerator(Kernel &kernel, PointwiseSchedule schedule)
      : Generator(kernel), across(schedule.getAcross()),
        outer(schedule.getNest().getOuter().drop_back(across.size())),
        inner(schedule.getNest().getInner()), width(schedule.getNest().getLanes()),
        pieceLength(schedule.getPiece() * width), rows(product(permute(shape, across))),
        columns(product(permute(shape, inner))),
        units{product(permute(shape, outer)), ceilDiv(columns, pieceLength), ceilDiv(rows, width)} {
    for (LoadOp load : kernel.op.getOps<LoadOp>())
      if (liesAcross(load, shape, across))
        squares.emplace_back(load, kernel.scratch(dtypeOf(load), width * width));
  }

  Dim unitCount() const override { return product(units); }

  void emitUnit(Index unit, Index) override {
    SmallVector<Index> at = unflatten(emit, unit, units);
    Point plane = Point(emit, shape).at(outer, at[0]);
    Index firstRow = at[2] * width, begin = at[1] * pieceLength;
    Index height = divideExactly(rows, width) ? width : min(emit.dim(rows) - firstRow, width);
    forVectorsIn(emit, columns, width, std::pair(begin, begin + pieceLength),
                 [&](Index column, Lanes lanes) {
                   for (auto [load, square] : squares)
                     fill(square, load, plane, firstRow, height, column, lanes.mask != nullptr);
                   emit.loop(0, height, 1, [&](Index row) {
                     Point point = plane.at(across, firstRow + row).at(inner, column, lanes);
                     for (StoreOp store : kernel.stores)
                       fetchAhead(kernel.access(store).at(point), columns);
                     Elements elements(kernel, point);
                     for (auto [load, square] : squares)
                       elements.define(load, Number::read(emit, rowOf(square, row), dtypeOf(load),
                                                          {width, nullptr}));
                     elements.store(kernel.stores);
                   });
                 });
  }

private:
  Address rowOf(Value square, Index row) const { return {.buffer = square, .offset = row * width}; }

  /// No CPU follows so many lines by itself, unless they are short and so follow one another.
  void fetchAhead(const Address &address, const Dim &lineLength) {
    if (!provablyAtMost(lineLength, longestUnfetchedLine))
      emit.prefetch(address.buffer, address.offset + fetchedAhead);
  }

  /// If the square `isCut` by the last column, the columns past it repeat it.
  void fill(Value square, LoadOp load, const Point &plane, Index firstRow, Index height,
            Index column, bool isCut) {
    // Moving the stored bits spares a conversion, and keeps a NaN's payload.
    DType stored = Number::storedAs(dtypeOf(load));
    auto asStored = [&](Address address) {
      if (stored != dtypeOf(load))
        address.buffer = emit.advance(address.buffer, 0, stored);
      return address;
    };
    Lanes lanes = emit.firstLanes(height, width);
    SmallVector<Number> vectors;
    for (int64_t number = 0; number < width; ++number) {
      Index own = isCut ? min(column + number, emit.dim(columns - 1)) : column + number;
      Point line = plane.at(inner, own).at(across, firstRow, lanes);
      Address address = kernel.access(load).at(line);
      fetchAhead(address, rows);
      vectors.push_back(Number::read(emit, asStored(address), stored, lanes));
    }
    transposeSquare(emit, vectors);
    for (int64_t row = 0; row < width && !provablyAtMost(rows, row); ++row)
      vectors[row].write(asStored(rowOf(square, row)), {width, nullptr});
  }

  ArrayRef<int64_t> across, outer, inner;
  int64_t width, pieceLength;
  Dim rows, columns;
  Shape units;
  /// Each load that is transposed, with its scratch memory.
  SmallVector<std::pair<LoadOp, Value>> squares;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, PointwiseSchedule schedule) {
  if (!schedule.getAcross().empty())
    return std::make_unique<TransposingGenerator>(kernel, schedule);
  return std::make_unique<PointwiseGenerator>(kernel, schedule);
}

} // namespace glassine
