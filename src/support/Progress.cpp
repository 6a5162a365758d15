#include "support/Progress.h"

#include "runtime/host/Clock.h"

namespace glassine {

/// The innermost listener of this thread, so that no loop of the compiler needs it as a parameter.
static thread_local ProgressListener *currentListener = nullptr;

ProgressListener::ProgressListener(std::function<void(const Progress &)> listen)
    : listen(std::move(listen)), outer(std::exchange(currentListener, this)),
      lastCall(runtime::coarseNow()) {}

ProgressListener::~ProgressListener() { currentListener = outer; }

void beginActivity(StringRef activity, StringRef step) {
  if (currentListener)
    currentListener->progress = {activity, step};
}

void tick(size_t done, size_t total) {
  ProgressListener *listener = currentListener;
  if (!listener)
    return;
  if (total != 0) {
    listener->progress.done = done;
    listener->progress.total = total;
  }
  if (runtime::coarseNow() - listener->lastCall < ProgressListener::interval)
    return;
  listener->listen(listener->progress);
  listener->lastCall = runtime::coarseNow();
}

namespace {
struct Abandoned {};
} // namespace

BackgroundWork::BackgroundWork(std::function<void()> work)
    : result(std::async(std::launch::async, [this, work = std::move(work)] {
        ProgressListener listener([&](const Progress &) {
          if (isAbandoned)
            throw Abandoned();
        });
        work();
      })) {}

void BackgroundWork::wait() {
  while (result.wait_for(ProgressListener::interval) != std::future_status::ready)
    tick();
  result.get();
}

} // namespace glassine
