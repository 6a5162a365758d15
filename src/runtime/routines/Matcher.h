#pragma once

#include "runtime/routines/Pattern.h"

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace glassine::runtime::pattern {

/// Follows every way through a pattern at once, so a search takes time in proportion to the text's
/// length times the pattern's, and never backtracks.
class Matcher {
public:
  Matcher(std::span<const Instruction> program, std::span<const CodeRange> ranges)
      : program(program), ranges(ranges), visits(program.size() + 1) {}

  /// The ends of a match, in bytes.
  struct Match {
    size_t start, end;
  };

  bool matchesAll(std::string_view text);
  /// The longest of the leftmost matches that start at `from` or later.
  std::optional<Match> search(std::string_view text, size_t from) {
    return run(text, from, text.size());
  }

private:
  /// One way through the pattern, which waits for a character.
  struct Path {
    int32_t instruction;
    size_t start;
  };

  std::optional<Match> run(std::string_view text, size_t from, size_t lastStart);
  /// Adds to `waiting` all that `path` leads to at `position` without taking a character.
  void follow(Path path, std::string_view text, size_t position);

  std::span<const Instruction> program;
  std::span<const CodeRange> ranges;
  /// The last step in which each instruction was reached.
  std::vector<uint64_t> visits;
  uint64_t step = 0;
  /// Both are sorted by start, so that the earliest start is the first to reach each instruction.
  std::vector<Path> waiting, advancing;
  std::vector<int32_t> pending;
  std::optional<Match> best;
};

} // namespace glassine::runtime::pattern
