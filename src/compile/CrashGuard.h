#pragma once

#include "support/Error.h"
#include "support/LLVM.h"

namespace glassine {

/// Work was cut short by a signal. Whatever it was changing must not be used or destroyed.
class Crash : public InternalError {
public:
  using InternalError::InternalError;
};

/// Declares that the process is Glassine's own command. In any other host, signal handlers are left
/// alone, since the JVM and Go, for example, depend on theirs.
void allowSignalHandlers();

/// Calls `work`, which must start no thread. After `allowSignalHandlers`, it turns a fatal signal
/// in `work` into a `Crash`.
void guardAgainstCrash(function_ref<void()> work);

} // namespace glassine
