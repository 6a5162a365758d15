#pragma once

#include "support/Error.h"

#include <nanobind/nanobind.h>

#include <exception>

namespace glassine::python {

/// What custom ops raise during one native call on this thread. No exception can cross the C code
/// that calls them, so each fails with a message there, and is raised again from here.
class OpExceptions {
public:
  /// Returns `call()`. An error that an op's exception led to is raised with that as its cause.
  template <typename Call>
  static auto around(Call call) {
    OpExceptions scope;
    try {
      auto result = call();
      rethrowInterruption();
      return result;
    } catch (const Error &error) {
      rethrowInterruption();
      scope.raiseIfCaused(error);
      throw;
    }
  }

  /// Notes the exception that is being handled, and returns the message to fail with. `culprit` is
  /// as "its function". It needs the GIL.
  static std::string note(const char *culprit);

  /// Throws what must end the whole call, such as `KeyboardInterrupt`, if an op has raised that.
  /// Tools go on after a node's failure, so they would not end by themselves.
  static void rethrowInterruption();

private:
  OpExceptions();
  ~OpExceptions();

  void raiseIfCaused(const Error &error) const;

  OpExceptions *outer;
  std::exception_ptr interruption;
  /// Each `Exception` by its message.
  nanobind::object causes;
};

} // namespace glassine::python
