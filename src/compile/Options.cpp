#include "compile/Options.h"

#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace glassine {

constexpr StringRef stageNames[] = {"graph", "optimized", "kernels", "loops", "llvm", "asm", "so"};

static size_t choose(StringRef kind, StringRef name, ArrayRef<StringRef> choices) {
  const StringRef *found = llvm::find(choices, name);
  if (found == choices.end())
    fail<Error>("there is no {0} '{1}'; choose from {2}", kind, name,
                llvm::iterator_range(choices));
  return found - choices.begin();
}

StringRef version() { return GLASSINE_VERSION; }

StringRef nameOf(Stage stage) { return stageNames[static_cast<size_t>(stage)]; }

Stage stageNamed(StringRef name) { return static_cast<Stage>(choose("stage", name, stageNames)); }

Backend backendNamed(StringRef name) {
  return static_cast<Backend>(choose("backend", name, {"native", "interp"}));
}

bool levelOptimizes(StringRef level) { return choose("optimisation level", level, {"0", "2"}) > 0; }

bool scopeIsFunction(StringRef scope) { return choose("scope", scope, {"module", "function"}) > 0; }

int64_t parseSize(StringRef text) {
  StringRef number = text.take_while([](char c) { return llvm::isDigit(c) || c == '.'; });
  StringRef unit = text.drop_front(number.size()).ltrim(' ');
  double bytes = 0;
  bool isValid = llvm::to_float(number, bytes) && !number.empty();
  constexpr StringRef prefixes[] = {"k", "m", "g", "t"};
  for (auto [power, prefix] : llvm::enumerate(prefixes)) {
    if (unit.consume_front_insensitive(prefix)) {
      bytes = std::ldexp(bytes, 10 * static_cast<int>(power + 1));
      unit.consume_front_insensitive("i");
      break;
    }
  }
  unit.consume_front_insensitive("b");
  if (!isValid || !unit.empty() || bytes >= 0x1p63)
    fail<Error>("'{0}' is not a size, such as 0, 4096, 512K or 1MiB", text);
  return static_cast<int64_t>(bytes);
}

} // namespace glassine
