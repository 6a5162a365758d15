// What this libstdc++'s headers call and GCC 12's library lacks. A build that is not packed in a
// wheel has no private libstdc++, and a program that loads it may already have the system's.

#include <ios>
#include <string>

template void std::string::_M_replace_cold(char *, size_t, const char *, size_t, size_t);

/// <iostream> names this only to insist on a library that constructs the standard streams itself.
[[gnu::visibility("hidden")]] void requireStreams() asm("_ZSt21ios_base_library_initv");
void requireStreams() {}

/// So that an older one does too.
static const std::ios_base::Init streams;
