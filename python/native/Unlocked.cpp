#include "Unlocked.h"

#include "OpExceptions.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace nb = nanobind;

namespace glassine::python {

/// Native calls hold this lock shared, and a fork holds it exclusively. It prefers the fork, which
/// busy threads would otherwise starve.
static pthread_rwlock_t working = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void onTick(nb::handle check) {
  OpExceptions::rethrowInterruption();
  // Python handles signals on its main thread alone.
  if (!check && syscall(SYS_gettid) != getpid()) {
    pthread_rwlock_unlock(&working);
    pthread_rwlock_rdlock(&working);
    return;
  }
  Relocked relocked;
  if (PyErr_CheckSignals() != 0)
    throw nb::python_error();
  if (check)
    check();
}

/// Once Python is exiting, it ends a daemon thread that asks for the GIL by unwinding its stack.
/// Destructors would then abort the process, so the thread waits here for the end instead.
template <typename Acquire>
static auto acquireOrHang(Acquire acquire) try {
  return acquire();
} catch (...) {
  for (;;)
    pause();
}

Unlocked::Release::~Release() {
  acquireOrHang([this] { PyEval_RestoreThread(state); });
}

Relocked::Relocked() : state(acquireOrHang(PyGILState_Ensure)) {}

Unlocked::Unlocked(nb::handle check) : listener([check](const Progress &) { onTick(check); }) {
  pthread_rwlock_rdlock(&working);
}
Unlocked::~Unlocked() { pthread_rwlock_unlock(&working); }

Relocked::Pause::Pause() { pthread_rwlock_unlock(&working); }
Relocked::Pause::~Pause() { pthread_rwlock_rdlock(&working); }

void guardForks() {
  auto before = [] {
    nb::gil_scoped_release release;
    pthread_rwlock_wrlock(&working);
  };
  auto inParent = [] { pthread_rwlock_unlock(&working); };
  // The child needs a fresh lock: the old one counts waiting threads that the child lacks.
  auto inChild = [] { working = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; };
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(before),
      nb::arg("after_in_parent") = nb::cpp_function(inParent),
      nb::arg("after_in_child") = nb::cpp_function(inChild));
}

} // namespace glassine::python
