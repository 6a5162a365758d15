#include "ort/Options.h"

/// It can hold no op, so a model that needs one is refused by the name of that op.
struct OrtCustomOpDomain {};

namespace glassine::ort {

static void serveConfigEntries(OrtApi &api) {
  serve(api.AddSessionConfigEntry, [](OrtSessionOptions &options, StringRef key, StringRef value) {
    options.entries.set(key.str(), value.str());
  });
  serve(api.HasSessionConfigEntry, [](const OrtSessionOptions &options, StringRef key, int &out) {
    out = options.entries.find(key.str()) != nullptr;
  });
  // Without a buffer, the caller asks for the size.
  serve(api.GetSessionConfigEntry, [](const OrtSessionOptions &options, StringRef key, char *buffer,
                                      size_t &size) {
    const char *value = options.entries.find(key.str());
    if (!value)
      fail<InputError>("the configuration has no entry '{0}'", key);
    size_t room = std::exchange(size, std::strlen(value) + 1);
    if (buffer && room < size)
      fail<InputError>("the entry '{0}' takes {1} bytes, but the buffer has {2}", key, size, room);
    if (buffer)
      std::memcpy(buffer, value, size);
  });
  serve(api.GetSessionOptionsConfigEntries,
        [](const OrtSessionOptions &options, OrtKeyValuePairs *&out) {
          out = new OrtKeyValuePairs(options.entries);
        });
}

static void serveSessionOptions(OrtApi &api) {
  using Options = OrtSessionOptions;
  serveLifetime(api.CreateSessionOptions, api.ReleaseSessionOptions);
  serve(api.CloneSessionOptions,
        [](const Options &options, Options *&out) { out = new Options(options); });
  serve(api.SetIntraOpNumThreads,
        [](Options &options, int threads) { options.threads = std::max(threads, 0); });
  serve(api.DisablePerSessionThreads, [](Options &options) { options.hasOwnThreads = false; });
  serve(api.AddFreeDimensionOverrideByName,
        [](Options &options, StringRef name, int64_t size) { options.dims[name.str()] = size; });
  serve(api.SetSessionLogId, [](Options &options, StringRef id) { options.logger.id = id; });
  serve(api.SetSessionLogSeverityLevel, [](Options &options, int level) {
    options.logLevel =
        level < 0 ? std::nullopt : std::optional(static_cast<OrtLoggingLevel>(level));
  });
  serve(api.SetUserLoggingFunction, [](Options &options, OrtLoggingFunction log, void *user) {
    options.logger.function = log;
    options.logger.user = user;
  });
  serve(api.EnableProfiling, [](Options &options, const char *) { options.profiles = true; });
  serve(api.DisableProfiling, [](Options &options) { options.profiles = false; });
  serve(api.SetOptimizedModelFilePath,
        [](Options &options, StringRef path) { options.savesOptimizedModel = !path.empty(); });
  serve(api.SessionOptionsAppendExecutionProvider,
        [](Options &, StringRef name, const char *const *, const char *const *, size_t) {
          if (name != "CPU" && name != "CPUExecutionProvider")
            fail<InputError>("Glassine runs on the CPU, and has no provider '{0}'", name);
        });
  serve(api.CreateCustomOpDomain,
        [](StringRef, OrtCustomOpDomain *&out) { out = new OrtCustomOpDomain; });
  serveRelease(api.ReleaseCustomOpDomain);
  ignore(api.AddCustomOpDomain);
  serve(api.SessionOptionsSetLoadCancellationFlag, [](Options &, bool cancels) {
    if (cancels)
      throw Error("Glassine cannot cancel the loading of a model through this API");
  });
  // Programs lower the optimisation level to load sooner, and do not expect slower kernels for it.
  ignore(api.SetSessionGraphOptimizationLevel, api.SetSessionExecutionMode,
         api.SetInterOpNumThreads, api.EnableMemPattern, api.DisableMemPattern,
         api.EnableCpuMemArena, api.DisableCpuMemArena, api.SetSessionLogVerbosityLevel,
         api.AddFreeDimensionOverride, api.SetDeterministicCompute,
         api.SessionOptionsSetCustomCreateThreadFn,
         api.SessionOptionsSetCustomThreadCreationOptions, api.SessionOptionsSetCustomJoinThreadFn,
         api.SessionOptionsSetEpSelectionPolicy, api.SessionOptionsSetEpSelectionPolicyDelegate);
}

static void serveRunOptions(OrtApi &api) {
  using Options = OrtRunOptions;
  serveLifetime(api.CreateRunOptions, api.ReleaseRunOptions);
  serve(api.RunOptionsSetTerminate, [](Options &options) { *options.terminates = true; });
  serve(api.RunOptionsUnsetTerminate, [](Options &options) { *options.terminates = false; });
  serve(api.RunOptionsSetRunLogVerbosityLevel,
        [](Options &options, int level) { options.verbosity = level; });
  serve(api.RunOptionsGetRunLogVerbosityLevel,
        [](const Options &options, int &out) { out = options.verbosity; });
  serve(api.RunOptionsSetRunLogSeverityLevel,
        [](Options &options, int level) { options.severity = level; });
  serve(api.RunOptionsGetRunLogSeverityLevel,
        [](const Options &options, int &out) { out = options.severity; });
  serve(api.RunOptionsSetRunTag,
        [](Options &options, const char *tag) { options.tag = StringRef(tag); });
  serve(api.RunOptionsGetRunTag,
        [](const Options &options, const char *&out) { out = options.tag.c_str(); });
  serve(api.AddRunConfigEntry, [](Options &options, StringRef key, StringRef value) {
    options.entries.set(key.str(), value.str());
  });
  api.GetRunConfigEntry = [](const Options *options, const char *key) noexcept {
    return options && key ? options->entries.find(key) : nullptr;
  };
}

void serveOptions(OrtApi &api) {
  serveConfigEntries(api);
  serveSessionOptions(api);
  serveRunOptions(api);
}

} // namespace glassine::ort
