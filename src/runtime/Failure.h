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

/// A piece of a message: a string or an integer.
struct MessagePart {
  MessagePart(const char *text) : text(text) {}
  MessagePart(std::string_view text) : text(text) {}
  MessagePart(const std::string &text) : text(text) {}
  template <std::integral Integer>
  MessagePart(Integer number)
      : number(static_cast<uint64_t>(number)), isNumber(true), isSigned(std::is_signed_v<Integer>) {
  }

  std::string_view text;
  uint64_t number = 0;
  bool isNumber = false, isSigned = false;
};

// These two are no templates, or each message would add its own copies to every compiled library.
[[gnu::noinline]] inline std::string joinParts(std::initializer_list<MessagePart> parts) {
  std::string text;
  for (const MessagePart &part : parts) {
    if (part.isNumber)
      text += part.isSigned ? std::to_string(static_cast<int64_t>(part.number))
                            : std::to_string(part.number);
    else
      text += part.text;
  }
  return text;
}

[[noreturn, gnu::noinline, gnu::cold]] inline void
failWith(glassine_status status, std::initializer_list<MessagePart> parts) {
  throw Failure{status, joinParts(parts)};
}

/// Joins strings and integers.
template <typename... Parts>
[[gnu::always_inline]] inline std::string concat(const Parts &...parts) {
  return joinParts({parts...});
}

template <typename... Parts>
[[noreturn, gnu::always_inline]] inline void fail(glassine_status status, const Parts &...parts) {
  failWith(status, {parts...});
}

} // namespace glassine::runtime
