#include "tools/exec/ExecOptions.h"

#include "support/LLVM.h"

#include <cstdlib>

namespace glassine {

/// Visits each field of the options with the name of its variable.
template <typename Options, typename Visit>
static void forEachField(Options &options, Visit visit) {
  visit("GLASSINE_EXEC_RECORD", options.recordFolder);
  visit("GLASSINE_EXEC_RECORD_RUNS", options.recordRuns);
  visit("GLASSINE_EXEC_RECORD_BYTES", options.recordBytes);
  visit("GLASSINE_EXEC_PROFILE", options.profile);
  visit("GLASSINE_EXEC_CHECK_NAN", options.checkNaN);
  visit("GLASSINE_EXEC_EVERY_NAN", options.checksEveryNaN);
  visit("GLASSINE_EXEC_COMPARE", options.compare);
  visit("GLASSINE_EXEC_FALLBACK", options.fallback);
  visit("GLASSINE_EXEC_TALLIES", options.tallyFolder);
}

ExecOptions ExecOptions::fromEnvironment() {
  ExecOptions options;
  forEachField(options, []<typename T>(const char *name, T &field) {
    const char *text = std::getenv(name);
    if constexpr (std::is_integral_v<T>)
      field = text ? static_cast<T>(std::atoll(text)) : field;
    else
      field = StringRef(text);
  });
  return options;
}

EnvironmentVariables ExecOptions::toEnvironment() const {
  EnvironmentVariables variables;
  forEachField(*this, [&]<typename T>(const char *name, const T &field) {
    if constexpr (std::is_integral_v<T>)
      variables.emplace_back(name, std::to_string(field));
    else
      variables.emplace_back(name, field);
  });
  return variables;
}

} // namespace glassine
