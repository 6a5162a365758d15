#include "import/ops/text/Unicode.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Unicode.h"

#include <map>

namespace glassine {

namespace {
/// Every `step`th character from `first` to `last` moves by `shift`.
struct CaseRun {
  int32_t first, last, step, shift;
};

#include "import/ops/text/UnicodeData.def"
} // namespace

CodeRanges charactersOfCategory(StringRef name) {
  CodeRanges set;
  int32_t next = 0;
  for (StringRef run : llvm::split(categoryRuns.rtrim(), ' ')) {
    int32_t count = 0;
    llvm::to_integer(run.drop_front(2), count);
    // RE2 gives unassigned characters no category.
    if ((name == run.take_front(1) || name == run.take_front(2)) && !run.starts_with("Cn"))
      set.push_back({next, next + count - 1});
    next += count;
  }
  return set;
}

CaseMapping caseMapping(bool toUpper) {
  CaseMapping mapping;
  for (const CaseRun &run : toUpper ? ArrayRef(upperRuns) : ArrayRef(lowerRuns)) {
    for (int32_t code = run.first; code <= run.last; code += run.step) {
      mapping.from.push_back(code);
      mapping.to.push_back(code + run.shift);
    }
  }
  return mapping;
}

/// For each character that has other cases, all of them.
static const std::map<int32_t, SmallVector<int32_t, 4>> &allCases() {
  static const auto cases = [] {
    std::map<int32_t, SmallVector<int32_t, 4>> byFolded, byCharacter;
    for (bool toUpper : {false, true}) {
      CaseMapping mapping = caseMapping(toUpper);
      for (int32_t code : llvm::concat<int32_t>(mapping.from, mapping.to))
        if (auto &group = byFolded[llvm::sys::unicode::foldCharSimple(code)];
            !llvm::is_contained(group, code))
          group.push_back(code);
    }
    for (const auto &[folded, group] : byFolded)
      for (int32_t code : group)
        byCharacter[code] = group;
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
