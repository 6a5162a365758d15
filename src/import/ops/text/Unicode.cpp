#include "import/ops/text/Unicode.h"

#include "runtime/routines/Utf8.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <map>
#include <utf8proc.h>

namespace glassine {

CodeRanges charactersOfCategory(StringRef name) {
  static const auto categories = [] {
    std::map<StringRef, CodeRanges> byName;
    for (int32_t first = 0, code = 0; code <= runtime::lastCodePoint; ++code)
      if (code == runtime::lastCodePoint || utf8proc_category(code + 1) != utf8proc_category(code))
        byName[utf8proc_category_string(code)].push_back({std::exchange(first, code + 1), code});
    // RE2 gives unassigned characters no category.
    byName.erase("Cn");
    return byName;
  }();
  CodeRanges set;
  for (const auto &[category, ranges] : categories)
    if (name == category || name == category.take_front(1))
      llvm::append_range(set, ranges);
  return set;
}

/// Unicode's later planes have no characters with case.
constexpr int32_t endOfCased = 0x20000;

CaseMapping caseMapping(bool toUpper) {
  // utf8proc gives this letter a capital, which Unicode's simple mapping does not.
  constexpr int32_t sharpS = 0xDF;
  CaseMapping mapping;
  for (int32_t code = 0; code < endOfCased; ++code) {
    int32_t mapped = toUpper ? utf8proc_toupper(code) : utf8proc_tolower(code);
    if (mapped != code && code != sharpS) {
      mapping.from.push_back(code);
      mapping.to.push_back(mapped);
    }
  }
  return mapping;
}

/// For each character that has other cases, all the characters with the same case folding.
static const std::map<int32_t, SmallVector<int32_t, 4>> &allCases() {
  static const auto cases = [] {
    // A character folds to at most three.
    std::map<std::array<int32_t, 3>, SmallVector<int32_t, 4>> byFolded;
    for (int32_t code = 0; code < endOfCased; ++code) {
      std::array<int32_t, 3> folded{};
      utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
      if (folded[0] != code)
        byFolded[folded].push_back(code);
    }
    std::map<int32_t, SmallVector<int32_t, 4>> byCharacter;
    for (auto &[folded, group] : byFolded) {
      if (folded[1] == 0)
        group.push_back(folded[0]);
      for (int32_t code : group)
        byCharacter[code] = group;
    }
    return byCharacter;
  }();
  return cases;
}

void addOtherCases(CodeRanges &set) {
  normalize(set);
  for (auto [low, high] : CodeRanges(set))
    for (const auto &[code, cases] :
         llvm::make_range(allCases().lower_bound(low), allCases().upper_bound(high)))
      for (int32_t other : cases)
        set.push_back({other, other});
}

void normalize(CodeRanges &set) {
  llvm::sort(set);
  CodeRanges joined;
  for (auto range : set) {
    if (!joined.empty() && range.low <= joined.back().high + 1)
      joined.back().high = std::max(joined.back().high, range.high);
    else
      joined.push_back(range);
  }
  set = std::move(joined);
}

} // namespace glassine
