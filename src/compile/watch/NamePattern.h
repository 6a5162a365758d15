#pragma once

#include "support/LLVM.h"

#include "llvm/Support/Regex.h"

#include <optional>

namespace glassine {

/// A user's regex, which must match the whole of a name. An absent one matches nothing.
class NamePattern {
public:
  /// Throws `Error` for a text that is no regex.
  explicit NamePattern(const std::optional<std::string> &text);
  /// Also throws if it matches no pass. Either error lists the passes.
  static NamePattern ofPasses(const std::optional<std::string> &text);

  explicit operator bool() const { return regex.has_value(); }
  bool matches(StringRef name) const { return regex && regex->match(name); }

private:
  std::optional<llvm::Regex> regex;
};

} // namespace glassine
