#pragma once

#include "support/LLVM.h"

#include <string>

namespace glassine {

/// Makes a user's name safe for a terminal or a comment: control characters, the marks that reorder
/// text and invalid UTF-8 become escapes such as `\x1b`.
std::string printable(StringRef name);

/// As `printable`, but keeps line breaks: for a message that has users' names in it.
std::string printableLines(StringRef text);

} // namespace glassine
