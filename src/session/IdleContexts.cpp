#include "session/IdleContexts.h"

#include "runtime/host/Host.h"

#include <csignal>
#include <malloc.h>
#include <pthread.h>
#include <set>
#include <thread>
#include <utility>

namespace glassine {

/// Lower, and a service with pauses faults its pages in again; higher, and it holds them longer.
constexpr std::chrono::seconds staleAfter{1};
/// The most recently used context is kept indefinitely if it holds no more than this.
constexpr size_t smallContextBytes = size_t{32} << 20;

class IdleContexts::Reaper {
public:
  /// Never destroyed, since its thread may outlive `main`.
  static Reaper &ofProcess() {
    static auto *reaper = new Reaper;
    return *reaper;
  }

  void watch(IdleContexts &contexts) {
    std::scoped_lock lock(mutex);
    watched.insert(&contexts);
    if (isRunning)
      return;
    // The thread inherits this mask, which leaves the program's signals to its own threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread = {};
    isRunning = pthread_create(&thread, nullptr, serve, this) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (isRunning)
      pthread_detach(thread);
  }

  void forget(IdleContexts &contexts) {
    std::scoped_lock lock(mutex);
    watched.erase(&contexts);
  }

private:
  Reaper() {
    pthread_atfork([] { ofProcess().mutex.lock(); }, [] { ofProcess().mutex.unlock(); },
                   [] { ofProcess().resetInChild(); });
  }

  static void *serve(void *self) {
    pthread_setname_np(pthread_self(), "glassine-reaper");
    do
      std::this_thread::sleep_for(staleAfter / 2.0);
    while (static_cast<Reaper *>(self)->sweep());
    return nullptr;
  }

  /// Frees the stale contexts of all libraries. Returns whether another sweep will be needed.
  bool sweep() {
    std::scoped_lock lock(mutex);
    bool hasFreed = false;
    std::erase_if(watched, [&](IdleContexts *contexts) {
      hasFreed |= contexts->dropStale();
      return !contexts->isWatched;
    });
    if (hasFreed)
      malloc_trim(0);
    return isRunning = !watched.empty();
  }

  /// The thread does not survive a fork, so the next run that leaves a surplus starts another.
  void resetInChild() {
    for (IdleContexts *contexts : std::exchange(watched, {}))
      contexts->isWatched = false;
    isRunning = false;
    mutex.unlock();
  }

  std::mutex mutex;
  std::set<IdleContexts *> watched;
  bool isRunning = false;
};

IdleContexts::IdleContexts() : capacity(runtime::defaultThreadCount()) {}

IdleContexts::~IdleContexts() { Reaper::ofProcess().forget(*this); }

std::unique_ptr<RunContext> IdleContexts::take() {
  std::scoped_lock lock(mutex);
  if (entries.empty())
    return nullptr;
  std::unique_ptr<RunContext> context = std::move(entries.back().context);
  entries.pop_back();
  return context;
}

void IdleContexts::giveBack(std::unique_ptr<RunContext> context) {
  // Destroyed outside the lock, since that may take milliseconds.
  std::unique_ptr<RunContext> oldest;
  std::unique_lock lock(mutex);
  entries.push_back({std::move(context), Clock::now()});
  if (entries.size() > capacity) {
    oldest = std::move(entries.front().context);
    entries.pop_front();
  }
  bool needsReaper = hasSurplus() && !isWatched.exchange(true);
  lock.unlock();
  if (needsReaper)
    Reaper::ofProcess().watch(*this);
}

bool IdleContexts::hasSurplus() const {
  return entries.size() > 1 ||
         (!entries.empty() && entries.back().context->keptBytes > smallContextBytes);
}

bool IdleContexts::dropStale() {
  std::vector<Entry> stale;
  std::scoped_lock lock(mutex);
  while (hasSurplus() && Clock::now() - entries.front().since >= staleAfter) {
    stale.push_back(std::move(entries.front()));
    entries.pop_front();
  }
  isWatched = hasSurplus();
  return !stale.empty();
}

} // namespace glassine
