#pragma once

#include "import/ops/text/Unicode.h"

/// ONNX defines its regular expressions by RE2's syntax, but RE2 itself cannot do the matching. A
/// compiled model may need only the C library, on x86-64 and on aarch64, and RE2 is packaged as a
/// shared library that needs Abseil and libstdc++. So the importer compiles each pattern to a table
/// for the runtime's small `Matcher`. tests/python/test_regex.py compares the two with RE2.
namespace glassine {

struct CompiledRegex {
  std::vector<runtime::pattern::Instruction> program;
  CodeRanges ranges;
};

/// Takes RE2's syntax, apart from `\C` and Unicode's scripts. Throws `ModelError` for anything
/// else.
CompiledRegex compileRegex(StringRef text);

} // namespace glassine
