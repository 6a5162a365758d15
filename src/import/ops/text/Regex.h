#pragma once

#include "import/ops/text/Unicode.h"

namespace glassine {

struct CompiledRegex {
  std::vector<runtime::pattern::Instruction> program;
  CodeRanges ranges;
};

/// Takes RE2's syntax, apart from `\C` and Unicode's scripts. Throws `ModelError` for anything
/// else.
CompiledRegex compileRegex(StringRef text);

} // namespace glassine
