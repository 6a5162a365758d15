// Numbers as text, and back. Neither depends on the locale.

#include "runtime/routines/Support.h"

#include <array>
#include <charconv>

using namespace glassine::runtime;

/// A float gets the fewest digits that read back as it, with an exponent only if it is extreme.
template <typename T>
static const char *textOf(Objects &objects, T x) {
  std::array<char, 64> buffer{};
  char *first = buffer.data(), *last = first + buffer.size();
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(x))
      return objects.string(std::isnan(x) ? "NaN" : x > 0 ? "INF" : "-INF");
    bool isPlain = x == 0 || (std::abs(x) >= T(1e-4) && std::abs(x) < T(1e16));
    last = std::to_chars(first, last, x,
                         isPlain ? std::chars_format::fixed : std::chars_format::scientific)
               .ptr;
  } else {
    last = std::to_chars(first, last, x).ptr;
  }
  return objects.string({first, last});
}

/// numbers -> strings
GLASSINE_ROUTINE(string_from_number) {
  visitNumbers(call.operands[0], [&]<typename T>() {
    std::ranges::transform(call.operand<T>(0), call.result<const char *>(0, call.shape(0)).begin(),
                           [&](T x) { return textOf(call.objects, x); });
  });
}

template <typename T>
static T numberOf(std::string_view whole) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  std::string_view text = whole.substr(0, whole.find_last_not_of(blanks) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  const char *last = text.data() + text.size();
  T x = 0;
  auto [end, error] = std::from_chars(text.data(), last, x);
  if (end == last && error == std::errc())
    return x;
  if constexpr (std::is_integral_v<T>) {
    // Such as "100.5", which ONNX lets become 100.
    if (end != last || text.empty()) {
      double real = std::trunc(numberOf<double>(whole));
      if (real >= static_cast<double>(std::numeric_limits<T>::min()) &&
          real < std::ldexp(1, std::numeric_limits<T>::digits))
        return static_cast<T>(real);
    }
  } else if (end != last || text.empty()) {
    refuse("the string '", whole, "' is not a number");
  }
  refuse("the number '", whole, "' is out of range");
}

/// strings -> int64, uint64 or float64
GLASSINE_ROUTINE(string_to_number) {
  auto parse = [&]<typename T>(T) {
    std::ranges::transform(call.operand<const char *>(0), call.result<T>(0, call.shape(0)).begin(),
                           numberOf<T>);
  };
  if (call.resultDType(0) == GLASSINE_INT64)
    parse(int64_t());
  else if (call.resultDType(0) == GLASSINE_UINT64)
    parse(uint64_t());
  else
    parse(double());
}
