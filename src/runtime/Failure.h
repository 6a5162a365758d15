#pragma once

#include "glassine/glassine.h"

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace glassine::runtime {

/// What the runtime throws. The C API turns it into a status and a message.
struct Failure {
  glassine_status status;
  std::string message;
  /// As in `glassine_error`.
  int64_t guess = -1;
};

// Out of line, or each message would add its own copies to every compiled library.
[[gnu::noinline]] inline void appendPart(std::string &text, std::string_view part) { text += part; }
template <std::integral Integer>
[[gnu::noinline]] void appendPart(std::string &text, Integer part) {
  text += std::to_string(part);
}

/// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  (appendPart(text, parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold]] void fail(glassine_status status, const Parts &...parts) {
  throw Failure{status, concat(parts...)};
}

} // namespace glassine::runtime
