#pragma once

#include "codegen/generators/common/Generator.h"

namespace glassine {

/// The end of the whole vectors in [0, count).
inline Dim wholeVectors(const Dim &count, int64_t width) { return floorDiv(count, width) * width; }

/// Runs `body` on the partial vector at the end of [0, count), if there is one.
Values lastPartialVector(Emitter &emit, const Dim &count, int64_t width, const Values &carried,
                         function_ref<Values(Index, Lanes)> body);

/// Runs `body` on the vectors of [0, count) that start in [begin, end), or in all of it.
void forVectorsIn(Emitter &emit, const Dim &count, int64_t width,
                  std::optional<std::pair<Index, Index>> part,
                  function_ref<void(Index, Lanes)> body);

/// Runs `body` on each vector of [0, count).
void forEachVector(Emitter &emit, const Dim &count, int64_t width,
                   function_ref<void(Index, Lanes)> body);

/// A generator that visits each point of a nest. Schedules.td says what its units are.
class PointGenerator : public Generator {
public:
  PointGenerator(Kernel &kernel, NestAttr nest, int64_t piece);

  Dim unitCount() const override { return outerCount(nest, shape) * pieces; }
  void emitUnit(Index unit, Index firstUnit) override;
  void emitUnits(Index first, Index end) override;

private:
  virtual void emitPoint(const Point &point) = 0;

  NestAttr nest;
  /// The elements in a piece of the inner loop, and the number of pieces.
  int64_t pieceLength;
  Dim pieces;
};

} // namespace glassine
