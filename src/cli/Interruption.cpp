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

void catchInterruptions() {
  for (int signal : {SIGINT, SIGTERM, SIGHUP})
    if (std::signal(signal, receive) == SIG_IGN)
      std::signal(signal, SIG_IGN);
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
