#include "codegen/generators/common/Iteration.h"

namespace glassine {

Values lastPartialVector(Emitter &emit, const Dim &count, int64_t width, const Values &carried,
                         function_ref<Values(Index, Lanes)> body) {
  Dim start = wholeVectors(count, width), rest = count - start;
  auto partial = [&] { return body(emit.dim(start), emit.firstLanes(emit.dim(rest), width)); };
  if (rest.isConstant())
    return rest == 0 ? carried : partial();
  return emit.when(emit.less(0, emit.dim(rest)), carried, partial);
}

/// Runs `body` on the vectors of [0, count) that start in [begin, end), or in all of it.
static void forVectorsIn(Emitter &emit, const Dim &count, int64_t width,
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

PointGenerator::PointGenerator(Kernel &kernel, NestAttr nest, int64_t piece, bool strips)
    : Generator(kernel), nest(nest), pieceLength(piece * nest.getLanes()),
      pieces(piece ? ceilDiv(ceilDiv(innerCount(nest, shape), nest.getLanes()), piece) : 1),
      strips(strips) {}

void PointGenerator::emitUnit(Index unit, Index) {
  Index period = emit.dim(strips ? outerCount(nest, shape) : pieces);
  Index outer = unit / period, number = unit % period;
  if (strips)
    std::swap(outer, number);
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
