#pragma once

#include "runtime/Routine.h"
#include "runtime/Tuning.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

/// What several families of routines need.
namespace glassine::runtime {

inline int64_t productOf(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

/// Calls `fn.operator()<T>()` with the host type of a tensor of float32 or float64.
template <typename Fn>
void visitFloats(const glassine_tensor &tensor, Fn fn) {
  if (tensor.dtype == GLASSINE_FLOAT32)
    fn.template operator()<float>();
  else
    fn.template operator()<double>();
}

/// The same where it may also be of int64 or uint64.
template <typename Fn>
void visitNumbers(const glassine_tensor &tensor, Fn fn) {
  if (tensor.dtype == GLASSINE_INT64)
    fn.template operator()<int64_t>();
  else if (tensor.dtype == GLASSINE_UINT64)
    fn.template operator()<uint64_t>();
  else
    visitFloats(tensor, fn);
}

/// An integer that sorts as `x` does. Both zeros are equal, and so are all NaNs, which come last.
template <typename T>
uint64_t sortKey(T x) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    auto bits = std::bit_cast<uint64_t>(static_cast<double>(x) + 0.0);
    return std::isnan(x) ? UINT64_MAX : bits ^ (sign | -(bits >> 63));
  } else {
    return static_cast<uint64_t>(x) ^ (std::is_signed_v<T> ? sign : 0);
  }
}

/// Calls `fn(task, scratch)` for each task, with `size` elements that no other thread is using.
/// `work` estimates one task's steps. Since workers run it, `fn` must neither throw nor allocate.
template <typename T, typename Fn>
void forEachTask(Invocation &call, int64_t tasks, int64_t work, int64_t size, const Fn &fn) {
  // Below this, waking the workers takes longer than the job.
  constexpr int64_t leastSharedWork = 20000;
  if (tasks == 0)
    return;
  bool isShared = tasks > 1 && tasks > leastSharedWork / (work + 1);
  size_t stride = size + tuning::falseSharingBytes / sizeof(T);
  auto scratch = std::make_unique_for_overwrite<T[]>(stride * (isShared ? call.threads.size() : 1));
  auto run = [&](size_t thread, int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task)
      fn(task, std::span<T>(&scratch[thread * stride], size));
  };
  if (isShared)
    call.threads.parallelFor(tasks, run);
  else
    run(0, 0, tasks);
}

/// The same without scratch memory.
template <typename Fn>
void forEachTask(Invocation &call, int64_t tasks, int64_t work, const Fn &fn) {
  forEachTask<char>(call, tasks, work, 0, [&](int64_t task, std::span<char>) { fn(task); });
}

} // namespace glassine::runtime
