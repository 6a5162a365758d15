// What threads do to each other. `./dev test` also runs this folder under ThreadSanitizer.

#include "Harness.h"
#include "runtime/host/ThreadPool.h"

#include <numeric>
#include <thread>

namespace glassine::runtime {
namespace {

/// However few cores there are. On a busy machine, yielding would give away a whole time slice.
void letOthersIn() { std::this_thread::sleep_for(std::chrono::microseconds(10)); }

// The elements are plain, so only the pool's own ordering keeps the sanitizer quiet.
TEST(ThreadPool, HandsResultsFromEachJobToTheNext) {
  for (size_t threads : {2, 3, 8}) {
    ThreadPool pool(threads);
    std::vector<int64_t> from(61), to(61);
    for (int round = 0; round < 50; ++round) {
      pool.parallelFor(std::ssize(to), [&](size_t, int64_t begin, int64_t end) {
        letOthersIn();
        for (int64_t i = begin; i < end; ++i)
          to[i] = from[from.size() - 1 - i] + 1;
      });
      from.swap(to);
    }
    EXPECT_THAT(from, testing::Each(50));
  }
}

/// Reverses its input twice, through scratch memory and the arena. A negative element fails.
class Reversal : public Harness {
protected:
  static void reverse(void *const *buffers, const int64_t *dims, int64_t begin, int64_t end,
                      void *scratch, Fault *fault) {
    auto *held = static_cast<int64_t *>(scratch);
    for (int64_t i = begin; i < end; ++i) {
      *held = static_cast<const int64_t *>(buffers[0])[dims[0] - 1 - i];
      if (i == begin)
        letOthersIn();
      if (*held < 0)
        glassine_record_fault(fault, 0, i, *held);
      static_cast<int64_t *>(buffers[1])[i] = *held;
    }
  }

  Reversal() {
    Slot n = symbol("n");
    BufferId x = input("x", n), between = buffer("between", Buffer::Storage::Arena, n);
    BufferId y = output("y", n);
    program.steps = {Allocate{y}};
    for (const std::vector<BufferId> &buffers : {std::vector{x, between}, {between, y}}) {
      Launch step = launch("reverse", reverse, buffers, n);
      step.dims = {n};
      step.scratchBytes = constant(8);
      step.checks = {{.shape = {n}}};
      program.steps.emplace_back(step);
    }
    program.setup = {newDims()};
  }

  /// Checks the result, if there is one.
  glassine_status runOn(glassine_context *own, const std::vector<int64_t> &x) const {
    int64_t count = std::ssize(x);
    std::vector<int64_t> y(count);
    glassine_tensor in = {GLASSINE_INT64, 1, &count, x.data(), x.size() * sizeof x[0]};
    glassine_output out = {y.data(), in.bytes};
    glassine_status status = api.run(own, &in, 1, &out, 1, nullptr, nullptr);
    EXPECT_TRUE(status != GLASSINE_OK || y == x);
    return status;
  }

  static std::vector<int64_t> counting(size_t count) {
    std::vector<int64_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  static void onThreads(int count, const auto &work) {
    std::vector<std::jthread> threads(count);
    for (std::jthread &thread : threads)
      thread = std::jthread(work);
  }
};

TEST_F(Reversal, RunsInManyContextsAtOnce) {
  start();
  onThreads(3, [&] {
    glassine_context *own = nullptr;
    ASSERT_EQ(api.create_context(model, 3, &own, nullptr), GLASSINE_OK);
    for (size_t count = 1; count < 2000; count += 111) {
      std::vector<int64_t> x = counting(count);
      EXPECT_EQ(runOn(own, x), GLASSINE_OK);
      x.front() = x.back() = -1;
      EXPECT_EQ(runOn(own, x), GLASSINE_RUN_FAILED);
    }
    api.destroy_context(own);
  });
}

TEST_F(Reversal, ServesOneOfTheThreadsThatShareAContext) {
  start(3);
  onThreads(3, [&] {
    for (size_t served = 0; served < 10;) {
      glassine_status status = runOn(context, counting(50 + served));
      ASSERT_THAT(status, testing::AnyOf(GLASSINE_OK, GLASSINE_BAD_ARGUMENT));
      served += status == GLASSINE_OK ? 1 : 0;
      letOthersIn();
    }
  });
}

TEST_F(Reversal, IsCancelledFromAnotherThread) {
  start(3);
  for (int round = 0; round < 5; ++round) {
    std::jthread other([&] { api.set_cancelled(context, 1); });
    glassine_status status = GLASSINE_OK;
    while (status == GLASSINE_OK)
      status = runOn(context, counting(100));
    EXPECT_EQ(status, GLASSINE_CANCELLED);
    api.set_cancelled(context, 0);
  }
}

} // namespace
} // namespace glassine::runtime
