// This file is only in the runtime of compiled models, which are linked without the C compiler's
// start files and have a private copy of the C++ library.

#include <cstdlib>
#include <cxxabi.h>

extern "C" [[gnu::visibility("hidden")]] void *__dso_handle;

namespace __gnu_cxx {
void __freeres() noexcept;

/// Takes the place of libstdc++'s, which would link a demangler of 60 KB to name the exception.
void __verbose_terminate_handler() { std::abort(); }
} // namespace __gnu_cxx

/// Runs static destructors and frees libstdc++'s reserve for exceptions, which `dlclose` would
/// leak.
[[gnu::destructor]] static void unload() {
  abi::__cxa_finalize(static_cast<void *>(&__dso_handle));
  __gnu_cxx::__freeres();
}
