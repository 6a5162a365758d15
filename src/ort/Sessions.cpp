#include "ort/Sessions.h"

#include "import/custom/Registration.h"
#include "ort/Memory.h"
#include "ort/Options.h"
#include "ort/Types.h"
#include "session/Engine.h"
#include "session/OrtConfig.h"

#include "llvm/Support/FileSystem.h"

struct OrtPrepackedWeightsContainer {};

namespace glassine::ort {

static Options optionsOf(const OrtEnv &env, const OrtSessionOptions &settings) {
  OrtConfig config = OrtConfig::read([&](const std::string &key) -> std::optional<std::string> {
    const char *value = settings.entries.find(key);
    return value ? std::optional(value) : std::nullopt;
  });
  Options options;
  options.customOps = customOpsOfEnvironment();
  options.threads = !settings.hasOwnThreads ? env.threads
                    : settings.threads      ? settings.threads
                                            : config.threads;
  options.dataFolder = config.dataFolder.value_or("");
  options.specialization.dims = settings.dims;
  for (const std::string &name : llvm::make_first_range(settings.dims))
    options.optionalDims.insert(name);
  return options;
}

static Logger loggerOf(const OrtEnv &env, const OrtSessionOptions &settings) {
  Logger logger = settings.logger.function ? settings.logger : env.logger;
  logger.level = settings.logLevel.value_or(env.logger.level);
  logger.id = settings.logger.id.empty() ? env.logger.id : settings.logger.id;
  return logger;
}

static OrtSession *open(const OrtEnv &env, const OrtSessionOptions *given,
                        function_ref<Session(const Options &, const Reporter &)> load) {
  auto start = std::chrono::steady_clock::now();
  const OrtSessionOptions &settings = given ? *given : OrtSessionOptions();
  auto warningsTo = [](Logger logger) {
    return Reporter{[logger](const std::string &message) { logger.warn(message); }};
  };
  Reporter reporter = warningsTo(loggerOf(env, settings));
  if (settings.profiles)
    reporter.warn("EnableProfiling has no effect\n  hint: use 'glassine exec --profile'");
  if (settings.savesOptimizedModel)
    reporter.warn("SetOptimizedModelFilePath has no effect, so no file is written");
  auto model = std::make_shared<OpenModel>(load(optionsOf(env, settings), reporter));
  // These warnings are for the user of `exec`, whatever the program does with its log.
  model->monitor =
      Monitor::open(model->session, std::chrono::steady_clock::now() - start, warningsTo({}));
  return new OrtSession{std::move(model)};
}

static OrtSession *openPath(const OrtEnv &env, StringRef path, const OrtSessionOptions *settings) {
  if (!llvm::sys::fs::exists(path))
    throw Failure(ORT_NO_SUCHFILE, format("cannot read '{0}': there is no such file", path));
  // The host expects data, and would run code if the file were a compiled library.
  if (NativeEngine::isLibrary(path))
    throw Failure(ORT_INVALID_PROTOBUF,
                  format("'{0}' is a shared library, not an ONNX model", path));
  return open(env, settings, std::bind_front(Session::fromPath, path));
}

static OrtSession *openBytes(const OrtEnv &env, const void *data, size_t size,
                             const OrtSessionOptions *settings) {
  StringRef bytes(arrayOf(static_cast<const char *>(data), size).data(), size);
  return open(env, settings, [&](const Options &options, const Reporter &reporter) {
    return Session::fromBytes(bytes.str(), options, reporter);
  });
}

template <auto list>
static const Declaration &portAt(const OrtSession &session, size_t index) {
  const std::vector<Declaration> &ports = session.signature().*list;
  if (index >= ports.size())
    fail<InputError>("there is no input or output {0} among {1}", index, ports.size());
  return ports[index];
}

/// Serves the functions for one of the signature's lists.
template <auto list>
static void servePorts(auto &getCount, auto &getName, auto &getType) {
  serve(getCount,
        [](const OrtSession &session, size_t &out) { out = (session.signature().*list).size(); });
  serve(getName, [](const OrtSession &session, size_t index, OrtAllocator &allocator, char *&out) {
    out = copyText(allocator, portAt<list>(session, index).name);
  });
  serve(getType, [](const OrtSession &session, size_t index, OrtTypeInfo *&out) {
    out = new OrtTypeInfo(typeInfoOf(portAt<list>(session, index)));
  });
}

static void allOnCpu(const OrtMemoryInfo **places, size_t count) {
  std::ranges::fill(arrayOf(places, count), &defaultMemory());
}

void serveSessions(OrtApi &api) {
  using Settings = const OrtSessionOptions *;
  using Weights = OrtPrepackedWeightsContainer;
  serve(api.CreateSession, [](const OrtEnv &env, StringRef path, Settings settings,
                              OrtSession *&out) { out = openPath(env, path, settings); });
  serve(api.CreateSessionFromArray,
        [](const OrtEnv &env, const void *data, size_t size, Settings settings, OrtSession *&out) {
          out = openBytes(env, data, size, settings);
        });
  serveRelease(api.ReleaseSession);

  // Sessions of one model share the pages of its weights file in any case.
  serveLifetime(api.CreatePrepackedWeightsContainer, api.ReleasePrepackedWeightsContainer);
  serve(api.CreateSessionWithPrepackedWeightsContainer,
        [](const OrtEnv &env, StringRef path, Settings settings, Weights *, OrtSession *&out) {
          out = openPath(env, path, settings);
        });
  serve(api.CreateSessionFromArrayWithPrepackedWeightsContainer,
        [](const OrtEnv &env, const void *data, size_t size, Settings settings, Weights *,
           OrtSession *&out) { out = openBytes(env, data, size, settings); });

  servePorts<&Signature::inputs>(api.SessionGetInputCount, api.SessionGetInputName,
                                 api.SessionGetInputTypeInfo);
  servePorts<&Signature::outputs>(api.SessionGetOutputCount, api.SessionGetOutputName,
                                  api.SessionGetOutputTypeInfo);
  servePorts<&Signature::overridable>(api.SessionGetOverridableInitializerCount,
                                      api.SessionGetOverridableInitializerName,
                                      api.SessionGetOverridableInitializerTypeInfo);
  serve(api.SessionGetMemoryInfoForInputs,
        [](const OrtSession &, const OrtMemoryInfo **out, size_t count) { allOnCpu(out, count); });
  serve(api.SessionGetMemoryInfoForOutputs,
        [](const OrtSession &, const OrtMemoryInfo **out, size_t count) { allOnCpu(out, count); });

  // As ONNX Runtime answers when it has not profiled.
  serve(api.SessionEndProfiling,
        [](OrtSession &, OrtAllocator &allocator, char *&out) { out = copyText(allocator, ""); });
  serve(api.SessionGetProfilingStartTimeNs, [](const OrtSession &, uint64_t &out) { out = 0; });
  ignore(api.SetEpDynamicOptions);
}

} // namespace glassine::ort
