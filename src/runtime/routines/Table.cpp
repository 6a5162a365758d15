#include "runtime/Routine.h"

#define X(name) GLASSINE_ROUTINE(name);
#include "runtime/routines/Routines.def"
#undef X

namespace glassine::runtime {

Routine findRoutine(std::string_view name) {
  static constexpr std::pair<std::string_view, Routine> table[] = {
#define X(name) {#name, glassine_routine_##name},
#include "runtime/routines/Routines.def"
#undef X
  };
  for (auto [known, routine] : table)
    if (known == name)
      return routine;
  return nullptr;
}

} // namespace glassine::runtime
