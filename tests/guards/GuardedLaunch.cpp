// Linked into a model, where it stands in for every kernel. It runs the real one twice on copies of
// its buffers: once with each copy starting just after a guard page, and once ending just before
// one. It may use nothing but the C library.

#include "GuardedLaunch.h"

#include "runtime/Kernel.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

using namespace glassine::runtime;

extern "C" [[gnu::visibility("hidden")]] Image glassine_image;

namespace {

constexpr int64_t pageBytes = 4096;
/// Wide enough that a stray row, and not only a stray element, lands in it.
constexpr int64_t guardBytes = 16 << 20;
constexpr int64_t maxBuffers = 1024;

enum class Side : uint8_t { Start, End };

[[noreturn]] void die(const char *message) {
  std::fprintf(stderr, "guards: %s\n", message);
  std::abort();
}

/// Memory between two guards, one of which it touches.
struct Fenced {
  static Fenced make(int64_t bytes, Side side) {
    int64_t room = (bytes + pageBytes - 1) / pageBytes * pageBytes;
    size_t mapped = room + 2 * guardBytes;
    auto *base =
        static_cast<char *>(mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (base == MAP_FAILED || mprotect(base + guardBytes, room, PROT_READ | PROT_WRITE) != 0)
      die("cannot map memory");
    return {base + guardBytes + (side == Side::End ? room - bytes : 0), base, mapped};
  }

  void release() const {
    if (base)
      munmap(base, mapped);
  }

  char *data = nullptr;
  void *base = nullptr;
  size_t mapped = 0;
};

/// The second run also takes the tasks between barriers in pieces from the last, and finds other
/// bytes in scratch.
void run(const GuardedLaunch &launch, void *const *buffers, const int64_t *sizes, Side side,
         Fenced *copies, Fault *fault) {
  void *arguments[maxBuffers + 1];
  for (int64_t i = 0; i < launch.bufferCount; ++i) {
    // A kernel that works in place gets one buffer twice.
    int64_t first = 0;
    while (buffers[first] != buffers[i] || sizes[first] != sizes[i])
      ++first;
    if (first == i && sizes[i] != GuardedLaunch::unknownSize) {
      copies[i] = Fenced::make(sizes[i], side);
      std::copy_n(static_cast<const char *>(buffers[i]), sizes[i], copies[i].data);
    }
    arguments[i] = copies[first].base ? copies[first].data : buffers[i];
  }

  auto kernel = reinterpret_cast<Kernel>(glassine_image.functions[launch.kernel]);
  Fenced scratch = Fenced::make(launch.scratchBytes, side);
  Fenced shared = Fenced::make(launch.sharedBytes, side);
  int filling = side == Side::Start ? 0 : 0xFF;
  std::memset(shared.data, filling, launch.sharedBytes);
  arguments[launch.bufferCount] = shared.data;
  int64_t done = 0;
  auto runUntil = [&](int64_t last) {
    int64_t piece = side == Side::Start ? last - done : (last - done + 4) / 5;
    for (int64_t end = last; end > done; end -= piece) {
      std::memset(scratch.data, filling, launch.scratchBytes);
      kernel(arguments, sizes + launch.bufferCount, std::max(end - piece, done), end, scratch.data,
             fault);
    }
    done = last;
  };
  std::ranges::for_each(launch.barriers, runUntil);
  runUntil(launch.tasks);
  scratch.release();
  shared.release();
}

} // namespace

extern "C" void glassine_guarded_launch(void *const *buffers, const int64_t *dims, int64_t, int64_t,
                                        void *, Fault *fault) {
  GuardedLaunch launch = {};
  std::memcpy(&launch, dims, sizeof launch);
  const int64_t *sizes = dims + sizeof launch / sizeof *dims;
  if (launch.bufferCount > maxBuffers)
    die("a kernel has too many buffers");

  Fenced first[maxBuffers], second[maxBuffers];
  run(launch, buffers, sizes, Side::Start, first, fault);
  run(launch, buffers, sizes, Side::End, second, fault);
  for (int64_t i = 0; i < launch.bufferCount; ++i) {
    if (first[i].base && sizes[i] > 0) {
      if (std::memcmp(first[i].data, second[i].data, sizes[i]) != 0)
        die("a result depends on the order of tasks, or on what scratch memory held");
      // Weights are mapped read-only, so a kernel that changed its copy dies here.
      if (std::memcmp(first[i].data, buffers[i], sizes[i]) != 0)
        std::memcpy(buffers[i], first[i].data, sizes[i]);
    }
    first[i].release();
    second[i].release();
  }
}
