#pragma once

#include <cstdint>

/// What the importer accepts, all far above real models, and how hard it tries to know a value.
namespace glassine::limits {

/// The axes of an ONNX tensor.
constexpr int64_t maxRank = 32;
/// Graphs within graphs.
constexpr int maxGraphNesting = 24;
/// The nodes that inlining a model's own functions makes.
constexpr int64_t maxInlinedNodes = 1000000;
/// The nodes that are imported in vain, while it is found out how loops and branches behave.
constexpr int64_t maxDiscardedNodes = 200000;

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
