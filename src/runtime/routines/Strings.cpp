// Routines on strings. Operands of one routine have one shape.

#include "runtime/routines/Matcher.h"
#include "runtime/routines/Support.h"
#include "runtime/routines/Utf8.h"

#include <cstring>

using namespace glassine::runtime;
using pattern::Matcher;
using Pieces = std::vector<std::string_view>;

/// strings, strings -> bool
GLASSINE_ROUTINE(string_equal) {
  std::ranges::transform(call.operand<const char *>(0), call.operand<const char *>(1),
                         call.result<bool>(0, call.shape(0)).begin(),
                         [](const char *a, const char *b) { return std::strcmp(a, b) == 0; });
}

/// strings, strings -> strings
GLASSINE_ROUTINE(string_concat) {
  std::string both;
  std::ranges::transform(
      call.operand<const char *>(0), call.operand<const char *>(1),
      call.result<const char *>(0, call.shape(0)).begin(),
      [&](const char *a, const char *b) { return call.objects.string(both.assign(a).append(b)); });
}

/// strings, sorted int32 characters, the int32 character that replaces each -> strings
GLASSINE_ROUTINE(string_translate) {
  auto from = call.operand<int32_t>(1), to = call.operand<int32_t>(2);
  auto next = call.result<const char *>(0, call.shape(0)).begin();
  for (const char *text : call.operand<const char *>(0))
    *next++ = call.objects.string(translate(text, from, to));
}

/// For the pattern in the operand at `index` and the next.
static Matcher matcherOf(Invocation &call, size_t index) {
  return {call.operand<pattern::Instruction>(index), call.operand<pattern::CodeRange>(index + 1)};
}

/// strings, pattern -> bool
GLASSINE_ROUTINE(string_match) {
  Matcher matcher = matcherOf(call, 1);
  std::ranges::transform(call.operand<const char *>(0), call.result<bool>(0, call.shape(0)).begin(),
                         [&](const char *text) { return matcher.matchesAll(text); });
}

//===--- Splitting --------------------------------------------------------------------------===//

/// Has `split(text, pieces)` add each string's pieces. The results are those, along a new last axis
/// that is filled up with the first of the call's texts, and the int64 number of each string's.
/// That axis is empty if no string has more pieces than `marks`.
template <typename Split>
static void givePieces(Invocation &call, int64_t marks, Split split) {
  auto texts = call.operand<const char *>(0);
  std::span<int64_t> counts = call.result<int64_t>(1, call.shape(0));
  Pieces pieces;
  int64_t most = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    int64_t before = std::ssize(pieces);
    split(texts[i], pieces);
    counts[i] = std::ssize(pieces) - before;
    most = std::max(most, counts[i]);
  }
  std::vector<int64_t> shape(call.shape(0).begin(), call.shape(0).end());
  most = most > marks ? most : 0;
  shape.push_back(most);
  auto next = call.result<const char *>(0, shape).begin();
  const char *padding = call.objects.string(call.texts[0]);
  auto piece = pieces.begin();
  for (int64_t count : counts)
    for (int64_t i = 0; i < most; ++i)
      *next++ = i < count ? call.objects.string(*piece++) : padding;
}

/// Unicode's white space, and the four separators that Python's `split` adds to it.
static bool isSpace(int32_t c) {
  return (c >= 0x09 && c <= 0x0D) || (c >= 0x1C && c <= 0x20) || c == 0x85 || c == 0xA0 ||
         c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 || c == 0x202F ||
         c == 0x205F || c == 0x3000;
}

static void splitAtSpaces(std::string_view text, uint64_t splits, Pieces &pieces) {
  size_t first = pieces.size();
  for (bool isInWord = false; !text.empty();) {
    auto [code, bytes] = firstCharacter(text);
    if (!isSpace(code)) {
      if (!isInWord && pieces.size() - first <= splits)
        pieces.push_back(text);
      pieces.back() = {pieces.back().data(), text.data() + bytes};
    }
    isInWord = !isSpace(code);
    text.remove_prefix(bytes);
  }
}

/// strings [most splits, or negative] padding, delimiter or "" for spaces -> as `givePieces` says
GLASSINE_ROUTINE(string_split) {
  std::string_view delimiter = call.texts[1];
  givePieces(call, /*marks=*/0, [&](std::string_view text, Pieces &pieces) {
    auto splits = static_cast<uint64_t>(call.integers[0]);
    if (delimiter.empty())
      return splitAtSpaces(text, splits, pieces);
    for (size_t at = 0; splits > 0 && (at = text.find(delimiter)) != text.npos; --splits) {
      pieces.push_back(text.substr(0, at));
      text.remove_prefix(at + delimiter.size());
    }
    pieces.push_back(text);
  });
}

static bool hasCharacters(std::string_view text, int64_t least) {
  for (; least > 0 && !text.empty(); --least)
    text.remove_prefix(firstCharacter(text).bytes);
  return least <= 0;
}

/// Where the character at `position` ends, which is beyond the text if there is none.
static size_t afterCharacter(std::string_view text, size_t position) {
  return position + (position < text.size() ? firstCharacter(text.substr(position)).bytes : 1);
}

static void addMatches(Matcher &matcher, std::string_view text, int64_t least, Pieces &pieces) {
  for (size_t from = 0; from < text.size();) {
    auto match = matcher.search(text, from);
    if (!match)
      break;
    std::string_view token = text.substr(match->start, match->end - match->start);
    bool isKept = hasCharacters(token, least);
    if (isKept)
      pieces.push_back(token);
    from = isKept ? match->end : afterCharacter(text, match->start);
  }
}

static void addGaps(Matcher &matcher, std::string_view text, int64_t least, Pieces &pieces) {
  for (size_t from = 0; from < text.size();) {
    auto [start, end] =
        matcher.search(text, from).value_or(Matcher::Match{text.size(), text.size()});
    if (std::string_view token = text.substr(from, start - from); hasCharacters(token, least))
      pieces.push_back(token);
    from = end > start ? end : afterCharacter(text, start);
  }
}

/// strings, patterns... [whether they match separators and not tokens, a token's least characters,
/// whether to mark each string's ends] padding -> as `givePieces` says
GLASSINE_ROUTINE(string_tokenize) {
  auto *add = call.integers[0] ? addGaps : addMatches;
  bool isMarked = call.integers[2];
  std::vector<Matcher> matchers;
  for (size_t index = 1; index < call.operands.size(); index += 2)
    matchers.push_back(matcherOf(call, index));
  Pieces tokens, finer;
  givePieces(call, isMarked ? 2 : 0, [&](std::string_view text, Pieces &pieces) {
    tokens = {text};
    for (Matcher &matcher : matchers) {
      finer.clear();
      for (std::string_view token : tokens)
        add(matcher, token, call.integers[1], finer);
      std::swap(tokens, finer);
    }
    if (isMarked)
      pieces.emplace_back("\x02");
    pieces.insert(pieces.end(), tokens.begin(), tokens.end());
    if (isMarked)
      pieces.emplace_back("\x03");
  });
}
