#pragma once

#include "codegen/generators/common/Kernel.h"
#include "target/Costs.h"

/// The register tile that every kind of kernel multiplies matrices with.
namespace glassine {

inline Values valuesOf(ArrayRef<Number> numbers) {
  return llvm::map_to_vector(numbers, std::mem_fn(&Number::value));
}

inline SmallVector<Number> numbersLike(const Number &like, ArrayRef<Value> values) {
  return llvm::map_to_vector(values, [&](Value value) { return like.with(value); });
}

struct TileOperands {
  /// The values of a row, and those of a vector of columns, from position `k` of the sum on. Each
  /// row and each column has one group of the dot product.
  function_ref<Number(int64_t row, Index k)> left;
  function_ref<Number(Index k, int64_t vector)> right;
  /// Called at the start of each iteration, to fetch what later ones need. May be null.
  function_ref<void(Index k)> prefetch;
  DotKind dot = DotKind::Fma;
};

/// Adds `left(r, k) * right(k, v)` to `sums[r * vectors + v]`, for `count` steps from `k` on.
void addSteps(Kernel &kernel, Tile tile, llvm::MutableArrayRef<Number> sums, Index k, int64_t count,
              const TileOperands &operands);

/// The same for each k in [0, length). An iteration makes `unrolling` steps, which must divide
/// their number. With `count`, the sum ends there, and `length` only bounds it.
SmallVector<Number> accumulate(Kernel &kernel, Tile tile, ArrayRef<Number> sums, const Dim &length,
                               int64_t unrolling, const TileOperands &operands,
                               std::optional<Index> count = std::nullopt);

/// Runs `body` with the least of `heights`, which descend, that covers `rows`, or else the first.
void withShortestTile(Emitter &emit, ArrayRef<int64_t> heights, Index rows,
                      function_ref<void(int64_t height)> body);

} // namespace glassine
