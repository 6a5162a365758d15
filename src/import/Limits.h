#pragma once

#include <cstdint>

/// What the importer accepts, all far above real models, and how hard it tries to know a value.
/// docs/limits.md states them for users.
namespace glassine::limits {

/// The rank of any tensor.
constexpr int64_t maxRank = 32;
/// Graphs within graphs.
constexpr int maxGraphNesting = 24;
/// In all graphs together, with the model's own functions inlined.
constexpr int64_t maxNodes = 1000000;
/// What inlining copies. Weights in `raw_data` and external files are shared, and do not count.
constexpr int64_t maxInlinedBytes = int64_t{1} << 30;
/// All sparse tensors together, once they are dense.
constexpr int64_t maxDensifiedBytes = int64_t{1} << 30;
/// How often nodes may be imported again, to unroll loops and to try out loops and branches: the
/// first number in all, plus the second for each node.
constexpr int64_t maxRepeats = 100000, maxRepeatsPerNode = 16;

/// The iterations of a loop whose ranks or axes change from one to the next.
constexpr int64_t maxUnrolledIterations = 1000;

/// A longer sequence is left to the run, even if its items are known.
constexpr int64_t maxKnownItems = 1024;

/// Brackets within brackets, in a model written as text.
constexpr int maxTextNesting = 100;
/// Protobuf's own limit. Larger models keep their weights in external files.
constexpr int64_t maxModelBytes = INT32_MAX;
/// The elements of an operand that lists sizes, axes or amounts.
constexpr int64_t maxListElements = 65536;

/// Integer tensors of up to this size are followed element by element: enough for any padding.
constexpr int64_t maxSymbolicElements = 2 * maxRank;
/// The elements computed to learn one value, beyond which it is left to run time.
constexpr int64_t maxEvaluatedElements = int64_t{1} << 25;
/// A dim of more atoms than this becomes a symbol, so that arithmetic on dims stays quick.
constexpr int64_t maxDimComplexity = 40;
/// Likewise, the terms of the product of a shape's dims.
constexpr int64_t maxShapeTerms = 256;

} // namespace glassine::limits
