#include "Harness.h"

#include "runtime/Dims.h"
#include "runtime/Failure.h"
#include "runtime/Tuning.h"
#include "runtime/host/Host.h"
#include "runtime/host/ThreadPool.h"
#include "runtime/memory/BlockPool.h"
#include "runtime/memory/Placement.h"
#include "runtime/memory/Weights.h"

#include <atomic>
#include <filesystem>
#include <random>
#include <thread>

namespace glassine::runtime {
namespace {

TEST(Encoding, RoundTripsAndNoticesTruncation) {
  Program program = {
      .dims = {{DimExpr::Kind::Max, -5, 1, 2, std::string("a\0b", 3)}},
      .steps = {Allocate{7}, Launch{.checks = {{.shape = {4, 5}}}, .report = {.name = "k"}}},
      .metadata = "{}"};
  std::string bytes = encode(program);
  Program decoded = decode(bytes.data(), bytes.size());
  EXPECT_EQ(decoded.dims[0].name, program.dims[0].name);
  EXPECT_EQ(std::get<Launch>(decoded.steps[1]).checks[0].shape[1], 5);
  EXPECT_EQ(encode(decoded), bytes);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(decode(bytes.data(), size), Failure);
}

TEST(BlockPool, KeepsLargeBlocksOnlyWhileRunsUseThem) {
  constexpr size_t large = 4 * tuning::leastPooledBytes, plenty = 10 * large;
  BlockPool pool;
  void *first = pool.take(large, plenty);
  pool.giveBack(first, large);
  pool.endRun();
  EXPECT_EQ(pool.idleBytes(), large);
  EXPECT_EQ(pool.take(large - 1, plenty), first);
  pool.giveBack(first, large - 1);
  pool.endRun();
  pool.endRun();
  EXPECT_EQ(pool.idleBytes(), 0U);

  pool.giveBack(pool.take(large, 0), large);
  EXPECT_EQ(pool.idleBytes(), 0U) << "a memory limit allows no idle blocks";
}

TEST(Dims, RoundDownAndNoticeOverflow) {
  using enum DimExpr::Kind;
  auto evaluate = [](DimExpr::Kind kind, int64_t lhs, int64_t rhs) -> std::optional<int64_t> {
    DimExpr dims[] = {{Symbol}, {Constant, rhs}, {kind, 0, 0, 1}};
    int64_t values[] = {lhs, 0, 0};
    return evaluateDims(dims, {0, 3}, values) ? std::optional(values[2]) : std::nullopt;
  };
  EXPECT_EQ(evaluate(FloorDiv, -7, 2), -4);
  EXPECT_EQ(evaluate(FloorDiv, 7, -2), -4);
  EXPECT_EQ(evaluate(FloorDiv, -7, -2), 3);
  EXPECT_EQ(evaluate(FloorDiv, 7, 0), 0);
  EXPECT_EQ(evaluate(Min, 7, 2), 2);
  EXPECT_EQ(evaluate(Max, 7, 2), 7);
  EXPECT_EQ(evaluate(FloorDiv, INT64_MIN, -1), std::nullopt);
  EXPECT_EQ(evaluate(Add, INT64_MAX, 1), std::nullopt);
}

TEST(Placement, TakesTheTightestGap) {
  // The buffers that die at step 0 leave gaps of 640 and 256 bytes.
  std::vector<Lifetime> buffers = {{640, 0, 0}, {512, 0, 1}, {256, 0, 0}, {192, 0, 1}, {65, 1, 1}};
  Placement placement = placeBuffers(buffers);
  EXPECT_THAT(placement.offsets, testing::ElementsAre(0, 640, 1152, 1408, 1152));
  EXPECT_EQ(placement.arenaBytes, 1600);
}

TEST(Placement, NeverOverlapsLiveBuffers) {
  std::mt19937 random(1);
  for (size_t count = 0; count < 100; ++count) {
    std::vector<Lifetime> buffers(count);
    for (Lifetime &buffer : buffers) {
      buffer.bytes = random() % 8 == 0 ? 0 : static_cast<int64_t>(random() % 1000);
      buffer.first = random() % (count % 2 ? 30 : 300);
      buffer.last = buffer.first + random() % (random() % 4 ? 6 : 200);
    }
    auto [offsets, arenaBytes] = placeBuffers(buffers);
    for (size_t a = 0; a < count; ++a) {
      int64_t end = offsets[a] + buffers[a].bytes;
      ASSERT_EQ(offsets[a] % bufferAlignment, 0);
      ASSERT_LE(end, arenaBytes);
      for (size_t b = 0; b < a; ++b)
        if (buffers[a].first <= buffers[b].last && buffers[b].first <= buffers[a].last)
          ASSERT_GE(std::max(offsets[a], offsets[b]), std::min(end, offsets[b] + buffers[b].bytes));
    }
  }
}

TEST(Placement, PutsALongChainInTwoPlaces) {
  std::vector<Lifetime> buffers(200000);
  for (uint32_t step = 0; step < buffers.size(); ++step)
    buffers[step] = {1024, step, step + 1};
  EXPECT_EQ(placeBuffers(buffers).arenaBytes, 2048);
}

TEST(Placement, PacksManyThatAreLiveTogetherAroundShortLivedOnes) {
  constexpr uint32_t count = 100000;
  std::vector<Lifetime> buffers;
  for (uint32_t step = 0; step < count; ++step)
    buffers.insert(buffers.end(), {{64, step, count}, {128, step, step}});
  EXPECT_EQ(placeBuffers(buffers).arenaBytes, 64 * count + 128);
}

TEST(ThreadPool, RunsEachTaskOnceAndEachThreadAlone) {
  std::mt19937 random(2);
  for (size_t threads : {1, 2, 3, 8}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<bool>> busy(threads);
    for (int job = 0; job < 3000; ++job) {
      std::vector<int> visits(random() % (job % 2 ? 5 : 200));
      pool.parallelFor(std::ssize(visits), [&](size_t thread, int64_t begin, int64_t end) {
        EXPECT_FALSE(busy.at(thread).exchange(true));
        for (int64_t task = begin; task < end; ++task)
          ++visits[task];
        busy[thread] = false;
      });
      ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
    }
  }
}

TEST(ThreadPool, WakesSleepingWorkersAndWaitsForSlowOnes) {
  ThreadPool pool(3);
  for (int job = 0; job < 3; ++job) {
    std::atomic<int> arrived = 0, finished = 0;
    pool.parallelFor(3, [&](size_t thread, int64_t, int64_t) {
      for (++arrived; arrived < 3;)
        std::this_thread::yield();
      if (thread != 0)
        std::this_thread::sleep_for(5 * tuning::awakeTime);
      ++finished;
    });
    EXPECT_EQ(finished, 3);
    std::this_thread::sleep_for(5 * tuning::awakeTime);
  }
}

TEST(ThreadPool, CountsPast32Bits) {
  constexpr int64_t tasks = (int64_t{1} << 40) + 3;
  std::atomic<int64_t> covered = 0;
  ThreadPool(2).parallelFor(tasks,
                            [&](size_t, int64_t begin, int64_t end) { covered += end - begin; });
  EXPECT_EQ(covered, tasks);
}

TEST(Host, ReadsTheTightestQuotaOfEitherCgroupVersion) {
  std::string root = testing::TempDir() + "glassine-root-" + std::to_string(getpid());
  auto write = [&](const std::string &path, const std::string &text) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    writeFile(root + path, text);
  };
  EXPECT_EQ(cpuQuota(root), std::nullopt);
  write("/proc/self/cgroup", "0::/a/b\n");
  write("/sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cpuQuota(root), std::nullopt);
  write("/sys/fs/cgroup/a/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpuQuota(root), 3);
  write("/proc/self/cgroup", "5:cpuset:/a\n4:cpu,cpuacct:/docker/x\n0::/\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpuQuota(root), 1);
  std::filesystem::remove_all(root);
}

TEST(Host, RespectsTheAffinityMask) {
  std::jthread pinned([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(defaultThreadCount(), 1);
  });
}

TEST(Weights, LieBesideTheLibrary) {
  EXPECT_EQ(weightsPathFor("a.so/libm2.so"), "a.so/libm2.weights");
  EXPECT_EQ(weightsPathFor("libm.so.1.2"), "libm.weights");
  EXPECT_EQ(weightsPathFor("a.so/model1"), "a.so/model1.weights");
}

} // namespace
} // namespace glassine::runtime
