#pragma once

#include "glassine/glassine.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace glassine::runtime {

/// What the runtime throws. The C API turns it into a status and a message.
struct Failure {
  glassine_status status;
  std::string message;
  /// As in `glassine_error`.
  int64_t guess = -1;
};

/// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&]<typename Part>(const Part &part) {
    if constexpr (std::is_integral_v<Part>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold]] void fail(glassine_status status, const Parts &...parts) {
  throw Failure{status, concat(parts...)};
}

} // namespace glassine::runtime
