#pragma once

#include "support/Progress.h"

#include <nanobind/nanobind.h>

namespace glassine::python {

/// The scope of a native call. Other Python threads run meanwhile, and Ctrl-C raises at the next
/// `tick`. A fork waits for a `tick` too, where no thread holds a lock that the child would need.
class Unlocked {
public:
  /// `check`, unless it is null, is called at each tick, and stops the work by raising.
  explicit Unlocked(nanobind::handle check);
  ~Unlocked();

private:
  struct Release {
    ~Release();
    PyThreadState *state = PyEval_SaveThread();
  } release;
  ProgressListener listener;
};

/// The scope of a call back into Python, within `Unlocked`.
class Relocked {
public:
  Relocked();
  Relocked(const Relocked &) = delete;
  ~Relocked() { PyGILState_Release(state); }

private:
  struct Pause {
    Pause();
    ~Pause();
  } pause;
  PyGILState_STATE state;
};

/// Makes `os.fork` wait as `Unlocked` says.
void guardForks();

} // namespace glassine::python
