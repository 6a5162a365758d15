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
#else
static double widestMultiplyAdd() { return multiplyAdd<4, true>(); }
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
  MachineLimits limits{bestRate(threads, [](size_t) { return widestMultiplyAdd(); })};
  for (auto read : {readInStreams<1>, readInStreams<4>, readInStreams<8>})
    limits.gigabytesPerSecond =
        std::max(limits.gigabytesPerSecond, bestRate(threads, [&](size_t thread) {
                   return read(memory.data() + thread * share, share);
                 }));
  return limits;
}

} // namespace glassine
