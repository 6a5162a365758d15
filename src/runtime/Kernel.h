#pragma once

#include <cstdint>

/// What generated code and the runtime know of each other.
namespace glassine::runtime {

/// Buffers in the arena and the weights, and scratch memory, start on a multiple of this.
constexpr int64_t bufferAlignment = 64;

/// One thread's error slot. It keeps the failure with the earliest check, then the lowest element.
struct Fault {
  static constexpr int64_t none = INT64_MAX;
  int64_t check = none;
  /// Row-major, in the result of the op that failed.
  int64_t element = 0;
  /// The offending value, such as an index.
  int64_t value = 0;
};

/// Runs the tasks in [begin, end). The last of `buffers` is the scratch memory that tasks share.
using Kernel = void (*)(void *const *buffers, const int64_t *dims, int64_t begin, int64_t end,
                        void *scratch, Fault *fault);

/// The one object that the compiler defines for the runtime, under the name `glassine_image`.
struct Image {
  const char *program;
  uint64_t programBytes;
  /// Each is a `Kernel` or a `Routine`.
  void *const *functions;
};

} // namespace glassine::runtime

/// Called by a kernel for each failing lane, which then goes on with a safe value.
extern "C" void glassine_record_fault(glassine::runtime::Fault *fault, int64_t check,
                                      int64_t element, int64_t value);
