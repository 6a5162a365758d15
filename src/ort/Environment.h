#pragma once

#include "ort/Serve.h"

namespace glassine::ort {

/// Where a session's warnings go.
struct Logger {
  void warn(const std::string &message) const;

  OrtLoggingLevel level = ORT_LOGGING_LEVEL_WARNING;
  std::string id;
  /// Null for stderr.
  OrtLoggingFunction function = nullptr;
  void *user = nullptr;
};

} // namespace glassine::ort

struct OrtEnv {
  glassine::ort::Logger logger;
  /// For the sessions that ask for no threads of their own.
  size_t threads = 0;
};
