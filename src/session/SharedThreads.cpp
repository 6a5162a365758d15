#include "session/SharedThreads.h"

#include "runtime/host/Host.h"
#include "runtime/host/ThreadPool.h"

#include <atomic>
#include <mutex>
#include <pthread.h>
#include <vector>

namespace glassine {

struct SharedThreads::Team {
  explicit Team(size_t threads) : pool(threads) {}

  bool tryClaim() { return !isClaimed.exchange(true, std::memory_order_acquire); }
  void release() { isClaimed.store(false, std::memory_order_release); }

  runtime::ThreadPool pool;
  std::atomic<bool> isClaimed = false;
};

namespace {

using Team = SharedThreads::Team;

class Teams {
public:
  /// Never destroyed, since other threads may still be running as the process exits.
  static Teams &ofProcess() {
    static auto *teams = new Teams;
    return *teams;
  }

  /// A free team of that size, or null if the greatest number of teams exist and all are busy.
  std::shared_ptr<Team> claim(size_t threads) {
    std::scoped_lock lock(mutex);
    std::erase_if(all, [](const std::weak_ptr<Team> &team) { return team.expired(); });
    size_t busyCores = 0;
    for (const std::weak_ptr<Team> &entry : all) {
      std::shared_ptr<Team> team = entry.lock();
      if (!team || team->pool.size() != threads)
        continue;
      if (team->tryClaim())
        return team;
      busyCores += threads;
    }
    if (busyCores >= cores)
      return nullptr;
    auto team = std::make_shared<Team>(threads);
    team->tryClaim();
    all.push_back(team);
    return team;
  }

private:
  Teams() {
    pthread_atfork([] { ofProcess().mutex.lock(); }, [] { ofProcess().mutex.unlock(); },
                   [] { ofProcess().resetInChild(); });
  }

  void resetInChild() {
    for (const std::weak_ptr<Team> &entry : all) {
      if (std::shared_ptr<Team> team = entry.lock()) {
        team->pool.recoverFromFork();
        team->release();
      }
    }
    mutex.unlock();
  }

  size_t cores = runtime::defaultThreadCount();
  std::mutex mutex;
  std::vector<std::weak_ptr<Team>> all;
};

} // namespace

void SharedThreads::parallelFor(void *user, int64_t count, glassine_tasks run,
                                const void *closure) noexcept {
  auto &[threads, last] = *static_cast<SharedThreads *>(user);
  if (!last || !last->tryClaim()) {
    std::shared_ptr<Team> other = Teams::ofProcess().claim(threads);
    if (!other)
      return run(closure, 0, 0, count);
    last = std::move(other);
  }
  last->pool.distribute(count, closure, run);
  last->release();
}

} // namespace glassine
