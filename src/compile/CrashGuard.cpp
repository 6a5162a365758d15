#include "compile/CrashGuard.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/CrashRecoveryContext.h"

#include <csignal>
#include <cstring>
#include <mutex>

namespace glassine {

constexpr size_t handlerStackBytes = 64 << 10;

static bool mayHandleSignals = false;

void allowSignalHandlers() { mayHandleSignals = true; }

/// Handlers belong to the process, so the first guard installs them and the last removes them.
static void countGuards(int change) {
  static std::mutex mutex;
  static int guards = 0;
  std::scoped_lock lock(mutex);
  guards += change;
  if (guards == 0)
    return llvm::CrashRecoveryContext::Disable();
  llvm::CrashRecoveryContext::Enable();
  // LLVM's handler would otherwise run on the stack that has overflowed.
  struct sigaction action{};
  sigaction(SIGSEGV, nullptr, &action);
  action.sa_flags |= SA_ONSTACK;
  sigaction(SIGSEGV, &action, nullptr);
}

void guardAgainstCrash(function_ref<void()> work) {
  if (!mayHandleSignals)
    return work();
  std::vector<char> memory(handlerStackBytes);
  stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()}, previous{};
  sigaltstack(&stack, &previous);
  countGuards(+1);
  auto restore = llvm::make_scope_exit([&] {
    countGuards(-1);
    sigaltstack(&previous, nullptr);
  });

  llvm::CrashRecoveryContext recovery;
  std::exception_ptr thrown;
  bool survived = recovery.RunSafely([&] {
    try {
      work();
    } catch (...) {
      // LLVM is built without exceptions, so unwinding through it would skip its destructors.
      thrown = std::current_exception();
    }
  });
  // LLVM reports a signal as a shell would.
  if (!survived)
    fail<Crash>("it crashed ({0})", strsignal(recovery.RetCode - 128));
  if (thrown)
    std::rethrow_exception(thrown);
}

} // namespace glassine
