#include "codegen/generators/common/Iteration.h"
#include "ir/ops/OpRoles.h"
#include "plan/KernelBody.h"

namespace glassine {

Values lastPartialVector(Emitter &emit, const Dim &count, int64_t width, const Values &carried,
                         function_ref<Values(Index, Lanes)> body) {
  Dim start = wholeVectors(count, width), rest = count - start;
  auto partial = [&] { return body(emit.dim(start), emit.firstLanes(emit.dim(rest), width)); };
  if (rest.isConstant())
    return rest == 0 ? carried : partial();
  return emit.when(emit.less(0, emit.dim(rest)), carried, partial);
}

void forVectorsIn(Emitter &emit, const Dim &count, int64_t width,
                  std::optional<std::pair<Index, Index>> part,
                  function_ref<void(Index, Lanes)> body) {
  Index whole = emit.dim(wholeVectors(count, width));
  emit.loop(part ? part->first : 0, part ? min(part->second, whole) : whole, width,
            [&](Index index) { body(index, {width, nullptr}); });
  lastPartialVector(emit, count, width, {}, [&](Index index, Lanes lanes) {
    if (part)
      emit.when(emit.less(whole, part->second), [&] { body(index, lanes); });
    else
      body(index, lanes);
    return Values();
  });
}

void forEachVector(Emitter &emit, const Dim &count, int64_t width,
                   function_ref<void(Index, Lanes)> body) {
  forVectorsIn(emit, count, width, std::nullopt, body);
}

PointGenerator::PointGenerator(Kernel &kernel, NestAttr nest, int64_t piece)
    : Generator(kernel), nest(nest), pieceLength(piece * nest.getLanes()),
      pieces(piece ? ceilDiv(ceilDiv(innerCount(nest, shape), nest.getLanes()), piece) : 1) {}

/// Finding a short row by divisions would take longer than the row. So where the outer axes are not
/// nested in memory, those that are get a loop of their own.
void PointGenerator::emitUnits(Index first, Index end) {
  constexpr int64_t shortRow = 128;
  ArrayRef<int64_t> outer = nest.getOuter();
  bool hasPlainAccesses = !kernel.anchor || isRowwise(kernel.anchor);
  ArrayRef<int64_t> nested = hasPlainAccesses ? nestedTail(kernel.op, shape, outer) : outer;
  Dim length = product(permute(shape, nested));
  if (pieces != 1 || nested.size() == outer.size() || provablyAtMost(length, 1) ||
      !provablyAtMost(innerCount(nest, shape), shortRow))
    return Generator::emitUnits(first, end);
  Index count = emit.dim(max(length, 1));
  emit.loop(first / count, (end + count - 1) / count, 1, [&](Index line) {
    Point start = Point(emit, shape).at(outer.drop_back(nested.size()), line);
    emit.loop(max(first - line * count, 0), min(end - line * count, count), 1, [&](Index number) {
      Point row = start.at(nested, number);
      forEachVector(emit, innerCount(nest, shape), nest.getLanes(), [&](Index index, Lanes lanes) {
        emitPoint(row.at(nest.getInner(), index, lanes));
      });
    });
  });
}

void PointGenerator::emitUnit(Index unit, Index) {
  Index outer = unit / emit.dim(pieces), number = unit % emit.dim(pieces);
  Point row = Point(emit, shape).at(nest.getOuter(), outer);
  std::optional<std::pair<Index, Index>> piece;
  if (pieces != 1) {
    Index begin = number * pieceLength;
    piece.emplace(begin, begin + pieceLength);
  }
  forVectorsIn(emit, innerCount(nest, shape), nest.getLanes(), piece,
               [&](Index index, Lanes lanes) { emitPoint(row.at(nest.getInner(), index, lanes)); });
}

} // namespace glassine
