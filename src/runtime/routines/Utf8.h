#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace glassine::runtime {

constexpr int32_t lastCodePoint = 0x10FFFF;
/// What a byte that starts no well-formed character reads as.
constexpr int32_t malformed = -1;

struct Character {
  int32_t code;
  size_t bytes;
};

/// `text` must not be empty.
inline Character firstCharacter(std::string_view text) {
  auto lead = static_cast<uint8_t>(text[0]);
  size_t bytes = std::countl_one(lead);
  if (bytes == 0)
    return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size())
    return {malformed, 1};
  int32_t code = lead & (0x7F >> bytes);
  for (char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80)
      return {malformed, 1};
    code = code << 6 | (next & 0x3F);
  }
  constexpr int32_t least[] = {0x80, 0x800, 0x10000};
  if (code < least[bytes - 2] || code > lastCodePoint)
    return {malformed, 1};
  return {code, bytes};
}

inline void appendCharacter(std::string &text, int32_t code) {
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(more == 0 ? code : 0xFF80 >> more | code >> 6 * more);
  while (more-- > 0)
    text += static_cast<char>(0x80 | (code >> 6 * more & 0x3F));
}

/// Replaces each character that is in `from`, which is sorted, with its counterpart in `to`.
inline std::string translate(std::string_view text, std::span<const int32_t> from,
                             std::span<const int32_t> to) {
  std::string changed;
  while (!text.empty()) {
    auto [code, bytes] = firstCharacter(text);
    if (auto found = std::ranges::lower_bound(from, code); found != from.end() && *found == code)
      appendCharacter(changed, to[found - from.begin()]);
    else
      changed += text.substr(0, bytes);
    text.remove_prefix(bytes);
  }
  return changed;
}

} // namespace glassine::runtime
