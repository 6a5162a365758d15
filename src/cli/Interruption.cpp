#include "cli/Interruption.h"

#include <atomic>
#include <csignal>
#include <initializer_list>
#include <unistd.h>

namespace glassine {

constexpr unsigned graceSeconds = 1;

// A handler can be reached only through globals.
static std::atomic<int> received = 0;

void Interrupted::die() const {
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);
}

static void receive(int signal) {
  if (int earlier = received.exchange(signal))
    Interrupted{earlier}.die();
  std::signal(SIGALRM, receive);
  alarm(graceSeconds);
}

/// The signals that the process was started to ignore, as by `nohup`, before LLVM or `main` set any
/// handler.
static const sigset_t ignoredAtStart = [] {
  sigset_t ignored;
  sigemptyset(&ignored);
  for (int signal = 1; signal < NSIG; ++signal)
    if (struct sigaction action{};
        !sigaction(signal, nullptr, &action) && action.sa_handler == SIG_IGN)
      sigaddset(&ignored, signal);
  return ignored;
}();

void restoreSignals() {
  for (int signal = 1; signal < NSIG; ++signal)
    std::signal(signal, sigismember(&ignoredAtStart, signal) ? SIG_IGN : SIG_DFL);
}

void catchInterruptions() {
  for (int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, sigismember(&ignoredAtStart, signal) ? SIG_IGN : receive);
  // A file past the size limit is then an error of its write, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

void stopIfInterrupted() {
  if (int signal = received) {
    // Removing files may take longer.
    alarm(0);
    throw Interrupted{signal};
  }
}

} // namespace glassine
