#include "tools/profile/MachineLimits.h"

#include "runtime/memory/Memory.h"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

namespace glassine {

template <int Lanes>
using Floats = float __attribute__((vector_size(Lanes * sizeof(float))));

/// Enough independent sums to hide the latency, and few enough for sixteen registers.
constexpr int chains = 12, steps = 1 << 20;

/// Returns the number of operations that it did.
template <int Lanes, bool Fused>
[[gnu::always_inline]] inline double multiplyAdd() {
  // Volatile, so that the compiler can neither see that the sums are equal nor drop them.
  volatile float seed = 0.5;
  Floats<Lanes> sums[chains], factor = Floats<Lanes>{} + seed;
  for (Floats<Lanes> &sum : sums)
    sum = Floats<Lanes>{} + seed;
  for (int step = 0; step < steps; ++step)
#pragma clang loop unroll(full)
    for (Floats<Lanes> &sum : sums)
      sum = Fused ? __builtin_elementwise_fma(sum, factor, factor) : sum * factor + factor;
  for (Floats<Lanes> &sum : sums)
    seed = __builtin_reduce_max(sum);
  return 2.0 * Lanes * chains * steps;
}

#ifdef __x86_64__
[[gnu::target("avx512f"), clang::min_vector_width(512)]] static double multiplyAdd512() {
  return multiplyAdd<16, true>();
}
[[gnu::target("fma")]] static double multiplyAdd256() { return multiplyAdd<8, true>(); }

static double widestMultiplyAdd() {
  if (__builtin_cpu_supports("avx512f"))
    return multiplyAdd512();
  return __builtin_cpu_supports("fma") ? multiplyAdd256() : multiplyAdd<4, false>();
}

/// Repeats instructions that add `products` products of bytes to each lane of the sum `%0`. `%1`
/// and
/// `%2` are spare registers, and `%3` is any operand.
#define GLASSINE_DOT_LOOP(name, features, lanes, products, instructions)                           \
  [[gnu::target(features)]] static double name() {                                                 \
    Floats<lanes> sums[chains] = {}, operand = {}, first, second;                                  \
    for (int step = 0; step < steps * 4 / (products); ++step)                                      \
      _Pragma("clang loop unroll(full)") for (Floats<lanes> &sum : sums) asm volatile(             \
          instructions : "+x"(sum), "=&x"(first), "=&x"(second) : "x"(operand));                   \
    return 2.0 * 4 * (lanes) * chains * steps;                                                     \
  }
#define GLASSINE_SHORT_SUMS                                                                        \
  "vpmaddubsw %3, %3, %1\n.rept 3\nvpmaddubsw %3, %3, %2\nvpaddw %2, %1, %1\n.endr\n"              \
  "vpmaddwd %3, %1, %1\nvpaddd %1, %0, %0"
GLASSINE_DOT_LOOP(quads512, "avx512bw,avx512vnni", 16, 4, "vpdpbusd %3, %3, %0")
GLASSINE_DOT_LOOP(quads256, "avxvnni", 8, 4, "%{vex%} vpdpbusd %3, %3, %0")
GLASSINE_DOT_LOOP(shortSums512, "avx512bw", 16, 16, GLASSINE_SHORT_SUMS)
GLASSINE_DOT_LOOP(shortSums256, "avx2", 8, 16, GLASSINE_SHORT_SUMS)

/// CPUs that have none of these multiply bytes about as fast as floats.
static double widestDot() {
  if (__builtin_cpu_supports("avx512bw"))
    return __builtin_cpu_supports("avx512vnni") ? quads512() : shortSums512();
  if (__builtin_cpu_supports("avx2"))
    return __builtin_cpu_supports("avxvnni") ? quads256() : shortSums256();
  return widestMultiplyAdd();
}
#else
static double widestMultiplyAdd() { return multiplyAdd<4, true>(); }
static double widestDot() { return widestMultiplyAdd(); }
#endif

/// The best rate, in billions a second, of several rounds in which each thread does `work`.
static double bestRate(size_t threads, const std::function<double(size_t thread)> &work) {
  using Clock = std::chrono::steady_clock;
  constexpr int rounds = 5;
  std::barrier together(static_cast<std::ptrdiff_t>(threads));
  double best = 0;
  auto takePart = [&](size_t thread) {
    for (int round = 0; round < rounds; ++round) {
      together.arrive_and_wait();
      Clock::time_point start = Clock::now();
      double amount = work(thread) * static_cast<double>(threads);
      together.arrive_and_wait();
      if (thread == 0)
        best = std::max(
            best, amount / std::chrono::duration<double, std::nano>(Clock::now() - start).count());
    }
  };
  std::vector<std::jthread> others;
  for (size_t thread = 1; thread < threads; ++thread)
    others.emplace_back(takePart, thread);
  takePart(0);
  return best;
}

/// Reads several stretches side by side. One word of each line brings in all of it.
template <size_t Streams>
static double readInStreams(const std::byte *start, size_t bytes) {
  constexpr size_t lineBytes = 64;
  // An odd number of lines keeps the streams out of each other's cache sets.
  size_t stretch = ((bytes / Streams / lineBytes - 1) | 1) * lineBytes;
  for (size_t offset = 0; offset < stretch; offset += lineBytes)
    for (size_t stream = 0; stream < Streams; ++stream)
      static_cast<void>(
          *reinterpret_cast<const volatile size_t *>(start + stream * stretch + offset));
  return static_cast<double>(Streams * stretch);
}

MachineLimits measureLimits(size_t threads) {
  // Far more than any cache that a core reaches.
  constexpr size_t bytes = 256 << 20;
  runtime::Workspace memory;
  if (!memory.reserve(bytes))
    throw std::bad_alloc();
  std::ranges::fill_n(memory.data(), bytes, std::byte{1});
  size_t share = bytes / threads / sizeof(size_t) * sizeof(size_t);
  MachineLimits limits{bestRate(threads, [](size_t) { return widestMultiplyAdd(); }),
                       bestRate(threads, [](size_t) { return widestDot(); })};
  for (auto read : {readInStreams<1>, readInStreams<4>, readInStreams<8>})
    limits.gigabytesPerSecond =
        std::max(limits.gigabytesPerSecond, bestRate(threads, [&](size_t thread) {
                   return read(memory.data() + thread * share, share);
                 }));
  return limits;
}

} // namespace glassine
