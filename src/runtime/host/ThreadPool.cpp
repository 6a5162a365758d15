#include "runtime/host/ThreadPool.h"

#include "runtime/Tuning.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <linux/futex.h>
#include <optional>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vector>

namespace glassine::runtime {
namespace {

/// Tells the core that this is a spin loop. Most ARM cores do nothing for `yield`.
void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// A word that threads wait on: first spinning, then yielding, then asleep. It holds no lock, so a
/// fork at any moment leaves nothing stuck.
class Signal {
public:
  std::atomic<uint32_t> value = 0;

  /// Returns the first value seen that satisfies `done`.
  template <typename Done>
  uint32_t waitUntil(Done done) {
    std::optional<std::chrono::steady_clock::time_point> start;
    while (true) {
      uint32_t seen = 0;
      for (int poll = 0; poll < tuning::pollsPerClockRead; ++poll) {
        seen = value.load(std::memory_order_acquire);
        if (done(seen))
          return seen;
        relax();
      }
      auto now = std::chrono::steady_clock::now();
      start = start.value_or(now);
      if (now - *start > tuning::awakeTime) {
        ++sleepers;
        syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, seen, nullptr);
        --sleepers;
      } else if (now - *start > tuning::spinTime) {
        sched_yield();
      }
    }
  }

  /// Follows a sequentially consistent change of `value`: then either this sees the sleeper, or
  /// the sleeper's futex call sees the change.
  void wake() {
    if (sleepers != 0)
      syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

private:
  std::atomic<uint32_t> sleepers = 0;
};

struct alignas(uint64_t) Range {
  uint32_t begin = 0, end = 0;
};

/// The work that one thread starts on. The owner takes from the front and thieves from the back, so
/// that from kernel to kernel a thread mostly meets data that is in its own cache.
class alignas(tuning::falseSharingBytes) Share {
public:
  void assign(Range range) { left.store(range, std::memory_order_relaxed); }

  std::optional<Range> take(bool asOwner) {
    Range all = left.load(std::memory_order_relaxed);
    while (all.begin != all.end) {
      uint32_t count = std::max((all.end - all.begin) / tuning::chunkDivisor, 1U);
      uint32_t cut = asOwner ? all.begin + count : all.end - count;
      Range front{all.begin, cut}, back{cut, all.end};
      if (left.compare_exchange_weak(all, asOwner ? back : front, std::memory_order_relaxed))
        return asOwner ? front : back;
    }
    return std::nullopt;
  }

private:
  std::atomic<Range> left;
};

} // namespace

/// The workers of one process, and the job that they are on.
///
/// A worker counts itself into `members` before it looks at the job, and leaves at once if the job
/// is closed. The caller closes the job when no task is left to take, then waits for the members
/// alone. So a worker that is asleep or descheduled delays nobody: its share is stolen.
class ThreadPool::Team {
public:
  explicit Team(size_t threads) : shares(threads) {
    members.value = closed;
    // Workers inherit this mask, which leaves the program's signals to the program's own threads.
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (int synchronous : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF})
      sigdelset(&blocked, synchronous);
    workers.reserve(threads - 1);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    // If the system refuses a thread, the others steal its share.
    for (pthread_t worker; workers.size() < threads - 1; workers.push_back(worker))
      if (pthread_create(&worker, nullptr, serve, this) != 0)
        break;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  ~Team() {
    if (isInherited())
      return;
    stopping = true;
    announce();
    for (pthread_t worker : workers)
      pthread_join(worker, nullptr);
  }

  /// Whether this is the copy that a fork left in a child, with no threads behind it.
  bool isInherited() const { return process != getpid(); }

  void run(int64_t tasks, const void *closure, Body body) {
    int64_t grain = tasks / UINT32_MAX + 1;
    size_t units = (tasks + grain - 1) / grain;
    job = {closure, body, tasks, grain, std::min(shares.size(), units)};
    auto boundary = [&](size_t i) { return static_cast<uint32_t>(units * i / job.shareCount); };
    for (size_t i = 0; i < job.shareCount; ++i)
      shares[i].assign({boundary(i), boundary(i + 1)});

    members.value -= closed;
    announce();
    work(0);
    members.value += closed;
    members.waitUntil([](uint32_t value) { return value == closed; });
  }

private:
  struct Job {
    const void *closure = nullptr;
    Body body = nullptr;
    int64_t tasks = 0;
    /// Tasks per unit of a share: 1, unless there are too many to count in 32 bits.
    int64_t grain = 1;
    size_t shareCount = 0;
  };

  static constexpr uint32_t closed = 1U << 31;

  void announce() {
    ++epoch.value;
    epoch.wake();
  }

  void work(size_t thread) {
    for (size_t i = 0; i < job.shareCount; ++i) {
      size_t owner = (thread + i) % job.shareCount;
      while (std::optional<Range> range = shares[owner].take(owner == thread))
        job.body(job.closure, thread, range->begin * job.grain,
                 std::min(range->end * job.grain, job.tasks));
    }
  }

  static void *serve(void *self) {
    pthread_setname_np(pthread_self(), "glassine");
    Team &team = *static_cast<Team *>(self);
    size_t thread = ++team.started;
    for (uint32_t seen = 0;;) {
      seen = team.epoch.waitUntil([&](uint32_t value) { return value != seen; });
      if (team.stopping)
        return nullptr;
      if (team.members.value++ < closed)
        team.work(thread);
      if (--team.members.value == closed)
        team.members.wake();
    }
  }

  /// Changes for each job. Idle workers poll it, so it has a cache line to itself.
  alignas(tuning::falseSharingBytes) Signal epoch;
  std::atomic<bool> stopping = false;
  /// The number of workers inside the job, plus `closed` between jobs.
  alignas(tuning::falseSharingBytes) Signal members;
  Job job;
  alignas(tuning::falseSharingBytes) std::vector<Share> shares;
  std::vector<pthread_t> workers;
  std::atomic<size_t> started = 0;
  pid_t process = getpid();
};

ThreadPool::ThreadPool(size_t threads) : threads(threads) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::delegateTo(glassine_parallel_for parallelFor, void *user) {
  delegate = parallelFor;
  delegateUser = user;
  team.reset();
}

void ThreadPool::recoverFromFork() {
  if (team && team->isInherited())
    team.reset();
}

void ThreadPool::distribute(int64_t tasks, const void *closure, Body body) {
  if (delegate)
    return delegate(delegateUser, tasks, body, closure);
  if (!team)
    team = std::make_unique<Team>(threads);
  team->run(tasks, closure, body);
}

} // namespace glassine::runtime
