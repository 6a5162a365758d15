#include "import/ops/text/Regex.h"

#include "runtime/routines/Utf8.h"
#include "support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <map>

namespace glassine {

using runtime::lastCodePoint;
using runtime::pattern::Action;
/// A piece of a program. Its jumps are relative, so it means the same wherever it is copied.
using Code = std::vector<runtime::pattern::Instruction>;

// The limit on repetitions is RE2's. The others keep compiling and matching quick.
constexpr int32_t maxRepeats = 1000;
constexpr size_t maxInstructions = 100000, maxRanges = 1000000, maxNesting = 1000;

static int32_t lengthOf(const Code &code) { return static_cast<int32_t>(code.size()); }

static CodeRanges complement(CodeRanges set) {
  normalize(set);
  CodeRanges others;
  int32_t next = 0;
  for (auto [low, high] : set) {
    if (low > next)
      others.push_back({next, low - 1});
    next = high + 1;
  }
  if (next <= lastCodePoint)
    others.push_back({next, lastCodePoint});
  return others;
}

/// The characters of a POSIX class such as "alpha", or none for an unknown name.
static CodeRanges asciiClass(StringRef name) {
  // The two ends of each range.
  StringRef ends = llvm::StringSwitch<StringRef>(name)
                       .Case("alnum", "09AZaz")
                       .Case("alpha", "AZaz")
                       .Case("ascii", StringRef("\0\x7F", 2))
                       .Case("blank", "\t\t  ")
                       .Case("cntrl", StringRef("\0\x1F\x7F\x7F", 4))
                       .Case("digit", "09")
                       .Case("graph", "!~")
                       .Case("lower", "az")
                       .Case("print", " ~")
                       .Case("punct", "!/:@[`{~")
                       .Case("space", "\t\r  ")
                       .Case("upper", "AZ")
                       .Case("word", "09AZ__az")
                       .Case("xdigit", "09AFaf")
                       .Default("");
  CodeRanges set;
  for (size_t i = 0; i < ends.size(); i += 2)
    set.push_back({ends[i], ends[i + 1]});
  return set;
}

namespace {
/// Only the extent of a match matters here, so groups capture nothing and greed has no meaning.
class RegexCompiler {
public:
  explicit RegexCompiler(StringRef text) : whole(text), rest(text) {}

  CompiledRegex compile() {
    groups.emplace_back();
    while (!rest.empty())
      readPiece();
    expect(groups.size() == 1, "a ')' is missing");
    return {closeGroup(), std::move(ranges)};
  }

private:
  struct Flags {
    bool ignoresCase = false, isMultiline = false, dotTakesNewline = false;
  };
  /// A group whose ')' has not been read yet.
  struct Group {
    Flags flags;
    /// The finished alternatives, and the current one.
    std::vector<Code> alternatives;
    Code current;
    /// Where the part of `current` starts that a repetition would apply to.
    std::optional<size_t> lastPiece;
  };

  void expect(bool condition, StringRef problem) const {
    constexpr size_t shownBytes = 200;
    check(condition, "the pattern '{0}' cannot be used: {1}, near byte {2}",
          whole.take_front(shownBytes), problem, whole.size() - rest.size());
  }

  Flags &flags() { return groups.back().flags; }

  void grow(size_t count) {
    instructions += count;
    expect(instructions <= maxInstructions && ranges.size() <= maxRanges, "it is too large");
  }

  void addPiece(const Code &code) {
    groups.back().lastPiece = groups.back().current.size();
    llvm::append_range(groups.back().current, code);
  }

  void addAssertion(Action place) {
    grow(1);
    addPiece({{place}});
  }

  void addSet(CodeRanges set) {
    normalize(set);
    auto [known, isNew] = startsOfSets.try_emplace(set, ranges.size());
    if (isNew)
      llvm::append_range(ranges, set);
    grow(1);
    addPiece({{Action::Take, known->second, known->second + static_cast<int32_t>(set.size())}});
  }

  /// The set under the current flags. Other cases are added before negation, so that `(?i)[^k]`
  /// takes no "K".
  CodeRanges underFlags(CodeRanges set, bool isNegated = false) {
    if (flags().ignoresCase)
      addOtherCases(set);
    return isNegated ? complement(set) : set;
  }

  void addLiteral(int32_t code) { addSet(underFlags({{code, code}})); }

  void readPiece() {
    if (auto counts = readCounts())
      return repeat(counts->first, counts->second);
    followsRepetition = false;
    if (rest.consume_front("("))
      return openGroup();
    if (rest.consume_front(")")) {
      expect(groups.size() > 1, "a ')' closes nothing");
      return addPiece(closeGroup());
    }
    if (rest.consume_front("|")) {
      grow(2);
      groups.back().lastPiece.reset();
      return groups.back().alternatives.push_back(std::exchange(groups.back().current, {}));
    }
    if (rest.consume_front("["))
      return addSet(readBrackets());
    if (rest.consume_front("."))
      return addSet(complement(flags().dotTakesNewline ? CodeRanges() : CodeRanges{{'\n', '\n'}}));
    for (auto [token, place] :
         {std::pair("^", flags().isMultiline ? Action::LineStart : Action::TextStart),
          {"$", flags().isMultiline ? Action::LineEnd : Action::TextEnd},
          {"\\A", Action::TextStart},
          {"\\z", Action::TextEnd},
          {"\\b", Action::WordEdge},
          {"\\B", Action::NoWordEdge}})
      if (rest.consume_front(token))
        return addAssertion(place);
    if (rest.consume_front("\\Q")) {
      while (!rest.empty() && !rest.consume_front("\\E"))
        addLiteral(readCharacter());
      return;
    }
    if (std::optional<CodeRanges> set = readClassEscape())
      return addSet(*set);
    addLiteral(readLiteral());
  }

  //===--- Groups and repetitions -----------------------------------------------------------===//

  void openGroup() {
    expect(groups.size() <= maxNesting, "its groups nest too deeply");
    Flags inner = flags();
    for (StringRef look : {"?=", "?!", "?<=", "?<!"})
      expect(!rest.starts_with(look), "RE2's syntax has no look-ahead or look-behind");
    if (rest.consume_front("?P<") || rest.consume_front("?<")) {
      size_t end = rest.find('>');
      expect(end != 0 && end != StringRef::npos, "a group's name is malformed");
      rest = rest.drop_front(end + 1);
    } else if (rest.consume_front("?")) {
      for (bool isOn : {true, false}) {
        if (!isOn && !rest.consume_front("-"))
          break;
        for (; !rest.empty() && StringRef("imsU").contains(rest.front()); rest = rest.drop_front())
          if (rest.front() != 'U')
            (rest.front() == 'i'   ? inner.ignoresCase
             : rest.front() == 'm' ? inner.isMultiline
                                   : inner.dotTakesNewline) = isOn;
      }
      if (rest.consume_front(")")) {
        flags() = inner;
        return;
      }
      expect(rest.consume_front(":"), "a group's flags are malformed");
    }
    groups.push_back({inner});
  }

  Code closeGroup() {
    Group group = groups.pop_back_val();
    int32_t end = lengthOf(group.current);
    for (const Code &alternative : group.alternatives)
      end += lengthOf(alternative) + 2;
    Code code;
    for (const Code &alternative : group.alternatives) {
      code.push_back({Action::Fork, 1, lengthOf(alternative) + 2});
      llvm::append_range(code, alternative);
      code.push_back({Action::Fork, end - lengthOf(code), end - lengthOf(code)});
    }
    llvm::append_range(code, group.current);
    return code;
  }

  /// The least and the most, if there is one, of a repetition. Braces that make none are literal.
  std::optional<std::pair<uint64_t, std::optional<uint64_t>>> readCounts() {
    if (rest.consume_front("*"))
      return {{0, std::nullopt}};
    if (rest.consume_front("+"))
      return {{1, std::nullopt}};
    if (rest.consume_front("?"))
      return {{0, 1}};
    StringRef ahead = rest;
    // RE2 reads no count that has a leading zero or more than nine digits.
    auto readCount = [&](uint64_t &count) {
      StringRef digits = ahead.take_while(llvm::isDigit);
      return digits.size() <= (digits.starts_with("0") ? 1 : 9) && !ahead.consumeInteger(10, count);
    };
    uint64_t least = 0;
    if (!ahead.consume_front("{") || !readCount(least))
      return std::nullopt;
    std::optional<uint64_t> most = least;
    if (ahead.consume_front(",") && !readCount(*most))
      most.reset();
    if (!ahead.consume_front("}"))
      return std::nullopt;
    rest = ahead;
    return {{least, most}};
  }

  void repeat(uint64_t least, std::optional<uint64_t> most) {
    rest.consume_front("?");
    Group &group = groups.back();
    expect(group.lastPiece && !std::exchange(followsRepetition, true),
           "a repetition follows nothing that can repeat");
    expect(least <= most.value_or(least) && most.value_or(least) <= maxRepeats,
           "a repetition's counts must be in order and at most 1000");
    Code &code = group.current;
    Code piece(code.begin() + static_cast<int64_t>(*group.lastPiece), code.end());
    code.resize(*group.lastPiece);
    uint64_t copies = most.value_or(std::max<uint64_t>(least, 1));
    grow(copies > 0 ? (copies - 1) * piece.size() + copies - least + !most : 0);
    for (uint64_t i = 0; i < copies; ++i) {
      // Skipping a copy skips all later ones, and the fork that loops.
      if (i >= least)
        code.push_back(
            {Action::Fork, 1, static_cast<int32_t>(copies - i) * (lengthOf(piece) + 1) + !most});
      llvm::append_range(code, piece);
    }
    if (!most)
      code.push_back({Action::Fork, -lengthOf(piece), 1});
  }

  //===--- Characters -----------------------------------------------------------------------===//

  int32_t readCharacter() {
    expect(!rest.empty(), "it ends too soon");
    auto [code, bytes] = runtime::firstCharacter(rest);
    expect(code != runtime::malformed, "it is not UTF-8");
    rest = rest.drop_front(bytes);
    return code;
  }

  int32_t readLiteral() {
    if (!rest.consume_front("\\"))
      return readCharacter();
    uint32_t code = 0;
    StringRef octal = rest.take_front(3).take_while([](char c) { return c >= '0' && c <= '7'; });
    if (octal.size() > 1 || octal == "0") {
      llvm::to_integer(octal, code, 8);
      rest = rest.drop_front(octal.size());
      return static_cast<int32_t>(code);
    }
    if (rest.consume_front("x")) {
      bool isBraced = rest.consume_front("{");
      StringRef digits = rest.take_front(isBraced ? rest.size() : 2).take_while(llvm::isHexDigit);
      rest = rest.drop_front(digits.size());
      expect(llvm::to_integer(digits, code, 16) && code <= lastCodePoint &&
                 (isBraced ? rest.consume_front("}") : digits.size() == 2),
             "a character's code is malformed");
      return static_cast<int32_t>(code);
    }
    int32_t escaped = readCharacter();
    auto letter = static_cast<char>(escaped);
    if (size_t at = StringRef("afnrtv").find(letter); escaped < 0x80 && at != StringRef::npos)
      return "\a\f\n\r\t\v"[at];
    expect(escaped >= 0x80 || !llvm::isDigit(letter), "RE2's syntax has no back-references");
    expect(escaped < 0x80 && !llvm::isAlpha(letter), "an escape is unknown");
    return escaped;
  }

  std::optional<CodeRanges> readClassEscape() {
    if (rest.size() < 2 || rest[0] != '\\' || !StringRef("dDsSwWpP").contains(rest[1]))
      return std::nullopt;
    char letter = llvm::toLower(rest[1]);
    bool isNegated = letter != rest[1];
    rest = rest.drop_front(2);
    if (letter == 's')
      return underFlags({{'\t', '\n'}, {'\f', '\r'}, {' ', ' '}}, isNegated);
    if (letter != 'p')
      return underFlags(asciiClass(letter == 'd' ? "digit" : "word"), isNegated);
    bool isBraced = rest.consume_front("{");
    isNegated ^= isBraced && rest.consume_front("^");
    StringRef name = rest.take_front(isBraced ? rest.find('}') : 1);
    rest = rest.drop_front(name.size());
    expect(!isBraced || rest.consume_front("}"), "a '}' is missing");
    CodeRanges set = name == "Any" ? complement({}) : charactersOfCategory(name);
    expect(!set.empty(),
           "of Unicode's classes, only general categories such as \\p{Lu} are supported");
    return underFlags(set, isNegated);
  }

  /// Such as "[:^alpha:]".
  std::optional<CodeRanges> readNamedClass() {
    StringRef ahead = rest;
    if (!ahead.consume_front("[:"))
      return std::nullopt;
    bool isNegated = ahead.consume_front("^");
    StringRef name = ahead.take_while(llvm::isAlpha);
    ahead = ahead.drop_front(name.size());
    if (!ahead.consume_front(":]"))
      return std::nullopt;
    expect(!asciiClass(name).empty(), "a class's name is unknown");
    rest = ahead;
    return underFlags(asciiClass(name), isNegated);
  }

  CodeRanges readBrackets() {
    bool isNegated = rest.consume_front("^");
    CodeRanges set;
    // A "]" that comes first is literal.
    do {
      expect(!rest.empty(), "a ']' is missing");
      std::optional<CodeRanges> part = readNamedClass();
      if (!part)
        part = readClassEscape();
      if (!part) {
        int32_t low = readLiteral();
        int32_t high = !rest.starts_with("-]") && rest.consume_front("-") ? readLiteral() : low;
        expect(low <= high, "a range runs backwards");
        part = underFlags({{low, high}});
      }
      llvm::append_range(set, *part);
      expect(set.size() <= maxRanges, "it is too large");
    } while (!rest.consume_front("]"));
    return isNegated ? complement(set) : set;
  }

  StringRef whole, rest;
  SmallVector<Group, 4> groups;
  /// Whether the last token was a repetition. RE2 refuses `a**`, but takes `a*(?i)*`.
  bool followsRepetition = false;
  size_t instructions = 0;
  CodeRanges ranges;
  std::map<CodeRanges, int32_t> startsOfSets;
};
} // namespace

CompiledRegex compileRegex(StringRef text) { return RegexCompiler(text).compile(); }

} // namespace glassine
