#pragma once

#include <compare>
#include <cstdint>

/// A regular expression as the importer compiles it: two int32 tables, whose rows are these.
namespace glassine::runtime::pattern {

/// Inclusive.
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

/// Going on from the last one is a match.
struct Instruction {
  Action action;
  int32_t a = 0, b = 0;
};

} // namespace glassine::runtime::pattern
