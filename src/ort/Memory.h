#pragma once

#include "ort/Serve.h"

struct OrtMemoryInfo {
  bool operator==(const OrtMemoryInfo &) const = default;

  std::string name = "Cpu";
  OrtAllocatorType allocatorType = OrtDeviceAllocator;
  int id = 0;
  OrtMemType memoryType = OrtMemTypeDefault;
};

namespace glassine::ort {

OrtAllocator &defaultAllocator();
const OrtMemoryInfo &defaultMemory();

/// Throws `std::bad_alloc`. The result is not null, even for no bytes.
void *allocateBytes(OrtAllocator &allocator, size_t bytes);

template <typename T>
T *allocate(OrtAllocator &allocator, size_t count) {
  return static_cast<T *>(allocateBytes(allocator, count * sizeof(T)));
}

/// A C string for the caller to free with the allocator.
char *copyText(OrtAllocator &allocator, StringRef text);

} // namespace glassine::ort
