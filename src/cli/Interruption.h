#pragma once

namespace glassine {

/// Thrown at the first tick after a signal to stop, so that temporary files are removed.
struct Interrupted {
  /// Dies of the signal, as a shell expects.
  [[noreturn]] void die() const;

  int signal;
};

/// Turns Ctrl-C and its kin into `Interrupted`. If no tick comes within a second, or a second
/// signal does, the program dies at once.
void catchInterruptions();

/// Gives every signal the action that it had when the process started.
void restoreSignals();

/// Throws `Interrupted` if a signal has come.
void stopIfInterrupted();

} // namespace glassine
