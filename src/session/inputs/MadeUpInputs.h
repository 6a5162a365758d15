#pragma once

#include "session/Session.h"

namespace glassine {

/// How to make up an input's elements.
struct Fill {
  /// Reads "zeros", "ones" or "int:LO:HI". Throws `Error`.
  static Fill parse(StringRef text);

  /// Whole numbers, evenly from `low` to `high` inclusive.
  int64_t low = 0, high = 0;
};

struct MakeUp {
  uint64_t seed = 0;
  std::map<std::string, Fill> fills;
  /// Whether to make up the required inputs that have no fill, too.
  bool allMissing = true;
};

/// Adds made-up inputs to those given, and notes what it chose. An input's elements depend only on
/// the seed and on its own name, type and range, so they are the same on every machine.
void makeUpInputs(const Session &session, const MakeUp &request, std::vector<NamedTensor> &inputs,
                  const Reporter &reporter);

} // namespace glassine
