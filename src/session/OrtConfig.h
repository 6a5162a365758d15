#pragma once

#include "support/LLVM.h"

#include <optional>
#include <string>

namespace glassine {

/// The release that Glassine passes for. Some clients refuse one older than their own header.
constexpr const char *claimedOrtRelease = "1.32.0";

/// What the configuration entries of an ONNX Runtime session mean to Glassine. The rest only tune
/// ONNX Runtime.
struct OrtConfig {
  /// Throws `Error` for an entry that would change the session's behaviour in another way.
  static OrtConfig read(function_ref<std::optional<std::string>(const std::string &key)> lookUp);

  size_t threads = 0;
  /// Where the external data of a model in memory is.
  std::optional<std::string> dataFolder;
};

} // namespace glassine
