#pragma once

#include <compare>
#include <cstdint>

/// A regular expression as the importer compiles it: two int32 tables, whose rows are these.
namespace glassine::runtime::pattern {

/// A range of code points, with both ends included.
struct CodeRange {
  int32_t low, high;
  auto operator<=>(const CodeRange &) const = default;
};

enum class Action : int32_t {
  /// Takes one character that is in the sorted ranges [a, b).
  Take,
  /// Goes on both `a` and `b` instructions further.
  Fork,
  // These take nothing, and go on only at such a place.
  TextStart,
  TextEnd,
  LineStart,
  LineEnd,
  WordEdge,
  NoWordEdge,
};

/// One instruction of a pattern. A path that runs past the last one has matched.
struct Instruction {
  Action action;
  int32_t a = 0, b = 0;
};

} // namespace glassine::runtime::pattern
