#include "runtime/routines/Matcher.h"

#include "runtime/routines/Utf8.h"

#include <algorithm>

namespace glassine::runtime::pattern {

static bool isWordByte(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

static bool isAt(Action place, std::string_view text, size_t position) {
  // Either end of the text is also the end of a line, and no part of a word.
  char before = position > 0 ? text[position - 1] : '\n';
  char after = position < text.size() ? text[position] : '\n';
  switch (place) {
  case Action::TextStart:
    return position == 0;
  case Action::TextEnd:
    return position == text.size();
  case Action::LineStart:
    return before == '\n';
  case Action::LineEnd:
    return after == '\n';
  default:
    return (isWordByte(before) != isWordByte(after)) == (place == Action::WordEdge);
  }
}

void Matcher::follow(Path path, std::string_view text, size_t position) {
  pending.push_back(path.instruction);
  while (!pending.empty()) {
    int32_t at = pending.back();
    pending.pop_back();
    if (visits[at] == step)
      continue;
    visits[at] = step;
    if (at == std::ssize(program)) {
      best = {path.start, position};
    } else if (program[at].action == Action::Take) {
      waiting.push_back({at, path.start});
    } else if (program[at].action == Action::Fork) {
      pending.push_back(at + program[at].a);
      pending.push_back(at + program[at].b);
    } else if (isAt(program[at].action, text, position)) {
      pending.push_back(at + 1);
    }
  }
}

std::optional<Matcher::Match> Matcher::run(std::string_view text, size_t from, size_t lastStart) {
  best.reset();
  waiting.clear();
  ++step;
  for (size_t position = from;;) {
    bool mayStart = !best && position <= lastStart;
    if (mayStart)
      follow({0, position}, text, position);
    if (position == text.size() || (waiting.empty() && !mayStart))
      return best;
    Character next = firstCharacter(text.substr(position));
    position += next.bytes;
    ++step;
    std::swap(waiting, advancing);
    waiting.clear();
    for (Path path : advancing) {
      if (best && path.start > best->start)
        break;
      const Instruction &take = program[path.instruction];
      auto set = ranges.subspan(take.a, take.b - take.a);
      auto range = std::ranges::lower_bound(set, next.code, {}, &CodeRange::high);
      if (range != set.end() && range->low <= next.code)
        follow({path.instruction + 1, path.start}, text, position);
    }
  }
}

bool Matcher::matchesAll(std::string_view text) {
  std::optional<Match> match = run(text, 0, 0);
  return match && match->end == text.size();
}

} // namespace glassine::runtime::pattern
