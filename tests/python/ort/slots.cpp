// Opens a library by its path, calls every function of its tables with zeros, and prints each
// outcome as "TABLE NAME CODE MESSAGE". A function that has no status gets the code -1.

#include <onnxruntime_c_api.h>

#include "OrtSlots.h"

#include <cstdio>
#include <dlfcn.h>
#include <type_traits>

static const OrtApi *api;

template <typename Result, typename... Arguments>
static void call(const char *table, const char *name, Result (*function)(Arguments...)) {
  if constexpr (std::is_same_v<Result, OrtStatus *>) {
    OrtStatus *status = function(Arguments()...);
    std::printf("%s %s %d %s\n", table, name, api->GetErrorCode(status),
                api->GetErrorMessage(status));
    api->ReleaseStatus(status);
  } else {
    function(Arguments()...);
    std::printf("%s %s -1 \n", table, name);
  }
}

#define CALL(name) call(title, #name, table->name);
#define CALL_ALL(Api, pointer)                                                                     \
  {                                                                                                \
    const char *title = #Api;                                                                      \
    const Api *table = pointer;                                                                    \
    GLASSINE_SLOTS_OF_##Api(CALL)                                                                  \
  }

int main(int, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  if (!library)
    return std::puts(dlerror()), 1;
  auto getBase = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  // As a client with a later header would ask.
  api = getBase()->GetApi(ORT_API_VERSION + 20);
  CALL_ALL(OrtApi, api)
  CALL_ALL(OrtCompileApi, api->GetCompileApi())
  CALL_ALL(OrtModelEditorApi, api->GetModelEditorApi())
  CALL_ALL(OrtEpApi, api->GetEpApi())
  CALL_ALL(OrtInteropApi, api->GetInteropApi())
  const auto *later = reinterpret_cast<OrtStatus *(*const *)()>(api + 1);
  for (int slot = 0; slot < 200; ++slot)
    call("later", "function", later[slot]);
  return dlclose(library);
}
