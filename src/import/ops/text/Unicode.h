#pragma once

#include "runtime/routines/Pattern.h"
#include "support/LLVM.h"

#include <vector>

namespace glassine {

using CodeRanges = std::vector<runtime::pattern::CodeRange>;

/// The characters of a general category, such as "Lu" or "L". None if there is no such category.
CodeRanges charactersOfCategory(StringRef name);

/// Unicode's simple case mapping: the characters that it changes, in order, and what each becomes.
struct CaseMapping {
  std::vector<int32_t> from, to;
};
CaseMapping caseMapping(bool toUpper);

/// Adds the characters that differ only in case from one in the set.
void addOtherCases(CodeRanges &set);

/// Sorts the ranges, and joins those that touch.
void normalize(CodeRanges &set);

} // namespace glassine
