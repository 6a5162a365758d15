#include "cli/Process.h"

#include "cli/Interruption.h"
#include "support/Error.h"

#include "llvm/ADT/ScopeExit.h"

#include <csignal>
#include <cstring>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace glassine {

int becomeProgram(std::vector<std::string> words) {
  std::vector<char *> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string &word : words)
    arguments.push_back(word.data());
  arguments.push_back(nullptr);
  restoreSignals();
  execvp(arguments.front(), arguments.data());
  return errno;
}

static sigset_t setOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (int signal : signals)
    sigaddset(&set, signal);
  return set;
}

namespace {
/// A process of our group that no one signals by its own number. If it gets a signal that we got,
/// then that was sent to the whole group, as by a terminal or a supervisor, and the child has it
/// too.
class Witness {
public:
  /// The signals to ask about must be blocked.
  Witness() {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (process = fork()) < 0)
      fail<Error>("cannot start a process: {0}", std::strerror(errno));
    socket = ends[process == 0];
    close(ends[process != 0]);
    if (process != 0)
      return;
    // The members of a group get a signal one after another.
    constexpr timespec patience{.tv_nsec = 20'000'000};
    for (int signal = 0; read(socket, &signal, sizeof signal) == sizeof signal;) {
      sigset_t only = setOf({signal});
      bool hasCome = sigtimedwait(&only, nullptr, &patience) == signal;
      send(socket, &hasCome, 1, MSG_NOSIGNAL);
    }
    _exit(0);
  }
  Witness(const Witness &) = delete;
  ~Witness() {
    close(socket);
    waitpid(process, nullptr, 0);
  }

  bool hasSeen(int signal) const {
    bool hasCome = false;
    return send(socket, &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
           read(socket, &hasCome, 1) == 1 && hasCome;
  }

private:
  pid_t process = -1;
  int socket = -1;
};
} // namespace

int superviseChild(const std::function<int()> &start) {
  sigset_t earlier,
      awaited =
          setOf({SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH});
  sigprocmask(SIG_BLOCK, &awaited, &earlier);
  auto unblock = llvm::make_scope_exit([&] { sigprocmask(SIG_SETMASK, &earlier, nullptr); });
  // Were this ignored, the child would leave no status.
  std::signal(SIGCHLD, SIG_DFL);
  stopIfInterrupted();

  Witness witness;
  pid_t child = fork();
  if (child < 0)
    fail<Error>("cannot start a process: {0}", std::strerror(errno));
  if (child == 0) {
    // The one signal that cannot be passed on.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    restoreSignals();
    sigprocmask(SIG_SETMASK, &earlier, nullptr);
    _exit(start());
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0)
    if (int signal = sigwaitinfo(&awaited, nullptr);
        signal > 0 && signal != SIGCHLD && !witness.hasSeen(signal))
      kill(child, signal);
  return status;
}

} // namespace glassine
