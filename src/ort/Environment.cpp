#include "ort/Environment.h"

#include "support/Printable.h"

#include <cstdio>

struct OrtThreadingOptions {
  size_t threads = 0;
};

namespace glassine::ort {

void Logger::warn(const std::string &message) const {
  if (level > ORT_LOGGING_LEVEL_WARNING)
    return;
  std::string text = printableLines(message);
  if (function)
    function(user, ORT_LOGGING_LEVEL_WARNING, "glassine", id.c_str(), "", text.c_str());
  else
    std::fprintf(stderr, "glassine: warning: %s\n", text.c_str());
}

static void serveThreading(OrtApi &api) {
  serveLifetime(api.CreateThreadingOptions, api.ReleaseThreadingOptions);
  serve(api.SetGlobalIntraOpNumThreads,
        [](OrtThreadingOptions &options, int threads) { options.threads = std::max(threads, 0); });
  ignore(api.SetGlobalInterOpNumThreads, api.SetGlobalSpinControl, api.SetGlobalDenormalAsZero,
         api.SetGlobalIntraOpThreadAffinity, api.SetGlobalCustomCreateThreadFn,
         api.SetGlobalCustomThreadCreationOptions, api.SetGlobalCustomJoinThreadFn);
}

void serveEnvironment(OrtApi &api) {
  serveThreading(api);
  using Level = OrtLoggingLevel;
  using Threading = const OrtThreadingOptions &;
  serve(api.CreateEnv, [](Level level, const char *id, OrtEnv *&out) {
    out = new OrtEnv{{level, StringRef(id).str()}};
  });
  serve(api.CreateEnvWithCustomLogger,
        [](OrtLoggingFunction log, void *user, Level level, const char *id, OrtEnv *&out) {
          out = new OrtEnv{{level, StringRef(id).str(), log, user}};
        });
  serve(api.CreateEnvWithGlobalThreadPools,
        [](Level level, const char *id, Threading pool, OrtEnv *&out) {
          out = new OrtEnv{{level, StringRef(id).str()}, pool.threads};
        });
  serve(api.CreateEnvWithCustomLoggerAndGlobalThreadPools,
        [](OrtLoggingFunction log, void *user, Level level, const char *id, Threading pool,
           OrtEnv *&out) {
          out = new OrtEnv{{level, StringRef(id).str(), log, user}, pool.threads};
        });
  serve(api.CreateEnvWithOptions, [](const OrtEnvCreationOptions &options, OrtEnv *&out) {
    out = new OrtEnv{{static_cast<Level>(options.logging_severity_level),
                      StringRef(options.log_id).str(), options.custom_logging_function,
                      options.custom_logging_param},
                     options.threading_options ? options.threading_options->threads : 0};
  });
  serveRelease(api.ReleaseEnv);
  serve(api.UpdateEnvWithCustomLogLevel,
        [](OrtEnv &env, Level level) { env.logger.level = level; });
  ignore(api.EnableTelemetryEvents, api.DisableTelemetryEvents, api.SetLanguageProjection);

  serve(api.GetAvailableProviders, [](char **&names, int &count) {
    static char cpu[] = "CPUExecutionProvider", *all[] = {cpu};
    names = all;
    count = 1;
  });
  ignore(api.ReleaseAvailableProviders);
  // There is no provider to choose, so no device is offered for one.
  serve(api.GetEpDevices, [](const OrtEnv &, const OrtEpDevice *const *&devices, size_t &count) {
    devices = nullptr;
    count = 0;
  });
}

} // namespace glassine::ort
