#include "ort/Memory.h"

#include <cstdlib>

struct OrtArenaCfg {};

namespace glassine::ort {

const OrtMemoryInfo &defaultMemory() {
  // Never destroyed, since a client's static objects may use it as the process exits.
  static const auto *info = new OrtMemoryInfo();
  return *info;
}

static void *allocateAligned(OrtAllocator *, size_t bytes) {
  constexpr size_t alignment = 64;
  void *memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

OrtAllocator &defaultAllocator() {
  static OrtAllocator allocator{.version = ORT_API_VERSION,
                                .Alloc = allocateAligned,
                                .Free = [](OrtAllocator *, void *memory) { std::free(memory); },
                                .Info = [](const OrtAllocator *) { return &defaultMemory(); },
                                .Reserve = allocateAligned};
  return allocator;
}

void *allocateBytes(OrtAllocator &allocator, size_t bytes) {
  if (void *memory = allocator.Alloc(&allocator, std::max<size_t>(bytes, 1)))
    return memory;
  throw std::bad_alloc();
}

char *copyText(OrtAllocator &allocator, StringRef text) {
  char *copy = allocate<char>(allocator, text.size() + 1);
  *llvm::copy(text, copy) = '\0';
  return copy;
}

[[noreturn]] static void refuseDevice(StringRef name) {
  fail<InputError>("Glassine runs on the CPU, so it cannot use the memory of '{0}'", name);
}

static void serveMemoryInfo(OrtApi &api) {
  using Info = const OrtMemoryInfo &;
  serve(api.CreateCpuMemoryInfo, [](OrtAllocatorType type, OrtMemType memory, OrtMemoryInfo *&out) {
    out = new OrtMemoryInfo{.allocatorType = type, .memoryType = memory};
  });
  serve(api.CreateMemoryInfo,
        [](StringRef name, OrtAllocatorType type, int id, OrtMemType memory, OrtMemoryInfo *&out) {
          if (name != defaultMemory().name)
            refuseDevice(name);
          out = new OrtMemoryInfo{name.str(), type, id, memory};
        });
  serve(api.CreateMemoryInfo_V2,
        [](StringRef name, OrtMemoryInfoDeviceType device, uint32_t, int32_t id,
           OrtDeviceMemoryType, size_t, OrtAllocatorType type, OrtMemoryInfo *&out) {
          if (device != OrtMemoryInfoDeviceType_CPU)
            refuseDevice(name);
          out = new OrtMemoryInfo{name.str(), type, id};
        });
  serveRelease(api.ReleaseMemoryInfo);
  serve(api.CompareMemoryInfo, [](Info a, Info b, int &out) { out = a == b ? 0 : -1; });
  serve(api.MemoryInfoGetName, [](Info info, const char *&out) { out = info.name.c_str(); });
  serve(api.MemoryInfoGetId, [](Info info, int &out) { out = info.id; });
  serve(api.MemoryInfoGetMemType, [](Info info, OrtMemType &out) { out = info.memoryType; });
  serve(api.MemoryInfoGetType, [](Info info, OrtAllocatorType &out) { out = info.allocatorType; });
  api.MemoryInfoGetDeviceType = [](const OrtMemoryInfo *, OrtMemoryInfoDeviceType *out) {
    if (out)
      *out = OrtMemoryInfoDeviceType_CPU;
  };
  api.MemoryInfoGetDeviceMemType = [](auto) noexcept { return OrtDeviceMemoryType_DEFAULT; };
  api.MemoryInfoGetVendorId = [](auto) noexcept -> uint32_t { return 0; };
}

void serveMemory(OrtApi &api) {
  serveMemoryInfo(api);
  // One allocator serves every request, so that no value outlives its own.
  serve(api.GetAllocatorWithDefaultOptions, [](OrtAllocator *&out) { out = &defaultAllocator(); });
  serve(api.CreateAllocator, [](const OrtSession &, const OrtMemoryInfo &, OrtAllocator *&out) {
    out = &defaultAllocator();
  });
  serve(api.GetSharedAllocator,
        [](OrtEnv &, const OrtMemoryInfo &, OrtAllocator *&out) { out = &defaultAllocator(); });
  api.ReleaseAllocator = [](OrtAllocator *) {};
  serve(api.AllocatorAlloc, [](OrtAllocator &allocator, size_t bytes, void *&out) {
    out = allocateBytes(allocator, bytes);
  });
  serve(api.AllocatorFree,
        [](OrtAllocator &allocator, void *memory) { allocator.Free(&allocator, memory); });
  serve(api.AllocatorGetInfo, [](const OrtAllocator &allocator, const OrtMemoryInfo *&out) {
    out = allocator.Info(&allocator);
  });

  // A session plans its own arena.
  serve(api.CreateArenaCfg,
        [](size_t, int, int, int, OrtArenaCfg *&out) { out = new OrtArenaCfg; });
  serve(api.CreateArenaCfgV2, [](const char *const *, const size_t *, size_t, OrtArenaCfg *&out) {
    out = new OrtArenaCfg;
  });
  serveRelease(api.ReleaseArenaCfg);
  ignore(api.CreateAndRegisterAllocator, api.CreateAndRegisterAllocatorV2, api.RegisterAllocator,
         api.UnregisterAllocator);
}

} // namespace glassine::ort
