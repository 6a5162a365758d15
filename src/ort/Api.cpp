// The library's entry points, and its tables of functions.

#include "ort/Serve.h"

#include "compile/Options.h"
#include "session/OrtConfig.h"

#include "OrtSlots.h"

namespace glassine::ort {

/// A client may be built with a newer header than this library, whose tables are longer.
constexpr size_t spareSlots = 256;

template <typename Api>
struct Table {
  Api known;
  OrtStatus *(*spare[spareSlots])() noexcept;
};

static OrtStatus *refuse(StringRef function) noexcept {
  return makeStatus(
      ORT_NOT_IMPLEMENTED,
      format("Glassine, which stands in for ONNX Runtime here, does not have {0}", function));
}

/// A function with no status could only be given an object that none here makes.
template <typename Result, typename... Arguments, bool isNoexcept, typename Name>
static void withhold(Result (*&slot)(Arguments...) noexcept(isNoexcept), Name) {
  slot = [](Arguments...) noexcept -> Result {
    if constexpr (std::is_same_v<Result, OrtStatus *>)
      return refuse(Name()());
    else
      return Result();
  };
}

template <typename Api, size_t... index>
static void withholdSpare(Table<Api> &table, std::index_sequence<index...>) {
  ((table.spare[index] =
        []() noexcept {
          return refuse(
              format("function {0} of its table, which is newer than version {1} of the API",
                     sizeof(Api) / sizeof(void *) + index, ORT_API_VERSION));
        }),
   ...);
}

#define GLASSINE_WITHHOLD(name) withhold(table.known.name, [] { return #name; });
#define GLASSINE_NAME(name) #name,

/// Defines `withheld<Api>()`, which gives a table whose every function refuses.
#define GLASSINE_DEFINE_TABLE(Api)                                                                 \
  template <>                                                                                      \
  Api &withheld() {                                                                                \
    static_assert(std::size({GLASSINE_SLOTS_OF_##Api(GLASSINE_NAME)}) ==                           \
                  sizeof(Api) / sizeof(void *));                                                   \
    static Table<Api> table;                                                                       \
    GLASSINE_SLOTS_OF_##Api(GLASSINE_WITHHOLD);                                                    \
    withholdSpare(table, std::make_index_sequence<spareSlots>());                                  \
    return table.known;                                                                            \
  }

template <typename Api>
static Api &withheld();

GLASSINE_DEFINE_TABLE(OrtApi)
GLASSINE_DEFINE_TABLE(OrtCompileApi)
GLASSINE_DEFINE_TABLE(OrtModelEditorApi)
GLASSINE_DEFINE_TABLE(OrtEpApi)
GLASSINE_DEFINE_TABLE(OrtInteropApi)

/// Some clients read every slot of the lesser tables as they start, so those may not be null.
template <typename Api>
static const Api *lesserTable() noexcept {
  static const Api &table = withheld<Api>();
  return &table;
}

static const char *buildInfo() noexcept {
  static const std::string text =
      format("Glassine {0}, in place of ONNX Runtime {1}", version(), claimedOrtRelease);
  return text.c_str();
}

static const OrtApi &servedApi() {
  static const OrtApi &served = []() -> OrtApi & {
    OrtApi &api = withheld<OrtApi>();
    for (auto serveFamily :
         {serveStatus, serveMemory, serveKeyValues, serveTypes, serveValues, serveStrings,
          serveEnvironment, serveOptions, serveSessions, serveMetadata, serveRuns, serveBindings})
      serveFamily(api);
    api.GetBuildInfoString = buildInfo;
    api.GetCompileApi = lesserTable<OrtCompileApi>;
    api.GetModelEditorApi = lesserTable<OrtModelEditorApi>;
    api.GetEpApi = lesserTable<OrtEpApi>;
    api.GetInteropApi = lesserTable<OrtInteropApi>;
    return api;
  }();
  return served;
}

StringRef nameOfSlot(const void *slot) {
  static constexpr const char *names[] = {GLASSINE_SLOTS_OF_OrtApi(GLASSINE_NAME)};
  auto offset = static_cast<const char *>(slot) - reinterpret_cast<const char *>(&servedApi());
  return names[offset / sizeof(void *)];
}

} // namespace glassine::ort

#pragma GCC visibility push(default)
extern "C" {

/// Tables only grow, so one serves every version.
const OrtApiBase *OrtGetApiBase() noexcept {
  static const OrtApiBase base{[](uint32_t) noexcept { return &glassine::ort::servedApi(); },
                               []() noexcept { return glassine::claimedOrtRelease; }};
  return &base;
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *, int) noexcept {
  return nullptr;
}

// A client that was linked to a build for GPUs needs these to load at all.
#define GLASSINE_REFUSE_PROVIDER(name)                                                             \
  OrtStatus *OrtSessionOptionsAppendExecutionProvider_##name(OrtSessionOptions *, int) noexcept {  \
    return glassine::ort::refuse("OrtSessionOptionsAppendExecutionProvider_" #name);               \
  }
GLASSINE_REFUSE_PROVIDER(CUDA)
GLASSINE_REFUSE_PROVIDER(Dnnl)
GLASSINE_REFUSE_PROVIDER(MIGraphX)
GLASSINE_REFUSE_PROVIDER(ROCM)
GLASSINE_REFUSE_PROVIDER(Tensorrt)
}
#pragma GCC visibility pop
