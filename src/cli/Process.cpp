#include "cli/Process.h"

#include "cli/Interruption.h"
#include "support/Error.h"

#include "llvm/ADT/ScopeExit.h"

#include <csignal>
#include <cstring>
#include <sys/prctl.h>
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

int superviseChild(const std::function<int()> &start) {
  sigset_t awaited, earlier;
  sigemptyset(&awaited);
  for (int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2})
    sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, &earlier);
  auto unblock = llvm::make_scope_exit([&] { sigprocmask(SIG_SETMASK, &earlier, nullptr); });
  // Were this ignored, the child would leave no status.
  std::signal(SIGCHLD, SIG_DFL);
  stopIfInterrupted();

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
  for (siginfo_t signal; waitpid(child, &status, WNOHANG) == 0;) {
    if (sigwaitinfo(&awaited, &signal) < 0 || signal.si_signo == SIGCHLD)
      continue;
    // A key in a terminal signals the child too, but a hangup may not.
    if (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP)
      kill(child, signal.si_signo);
  }
  return status;
}

} // namespace glassine
