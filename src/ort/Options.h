#pragma once

#include "ort/Environment.h"
#include "ort/KeyValues.h"

#include <atomic>

struct OrtSessionOptions {
  size_t threads = 0;
  bool hasOwnThreads = true;
  /// The dims to fix, of those that the model has.
  std::map<std::string, int64_t> dims;
  OrtKeyValuePairs entries;
  /// These replace the environment's where they are set.
  std::optional<OrtLoggingLevel> logLevel;
  glassine::ort::Logger logger;
  /// Both ask for files that a session does not write, so it warns of them.
  bool profiles = false, savesOptimizedModel = false;
};

struct OrtRunOptions {
  /// Shared with the runs in progress.
  std::shared_ptr<std::atomic<bool>> terminates = std::make_shared<std::atomic<bool>>();
  int verbosity = 0, severity = -1;
  std::string tag;
  OrtKeyValuePairs entries;
};
