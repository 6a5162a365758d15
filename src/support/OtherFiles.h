#pragma once

#include "support/LLVM.h"

/// Files that users give by mistake, whether for a model, its weights or an input.
namespace glassine {

inline bool isLfsPointer(StringRef bytes) { return bytes.starts_with("version https://git-lfs"); }

/// Whether the bytes are a pickle of protocol 2 to 5, which begins with its number and ends with a
/// full stop.
inline bool isPickle(StringRef bytes) {
  return bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5 &&
         bytes.back() == '.';
}

} // namespace glassine
